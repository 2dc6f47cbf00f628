#include "ctl/cancel.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

#include "ctl/params.h"

static int daemon_fd;
static struct buffer notification;
static struct sigaction previous_action;
static volatile sig_atomic_t requested;

/* Sending from the handler reaches the daemon even while we are blocked writing to a pager. */
static void interrupt_cb(int signal_number)
{
	(void)signal_number;
	int saved_errno = errno;
	requested = true;
	send(daemon_fd, notification.data, notification.size, MSG_NOSIGNAL);
	errno = saved_errno;
}

void cancel_arm(int socket_fd, uint32_t request_id)
{
	daemon_fd = socket_fd;
	requested = false;
	params_pack_cancel(&notification, request_id);

	/* A shell starts background jobs with SIGINT ignored, and they must stay deaf to it. */
	struct sigaction action = { .sa_handler = interrupt_cb, .sa_flags = SA_RESETHAND };
	sigaction(SIGINT, NULL, &previous_action);
	if (previous_action.sa_handler != SIG_IGN)
		sigaction(SIGINT, &action, NULL);
}

void cancel_disarm(void)
{
	sigaction(SIGINT, &previous_action, NULL);
	buffer_done(&notification);
}

bool cancel_requested(void)
{
	return requested;
}
