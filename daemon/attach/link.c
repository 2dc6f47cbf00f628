#include "daemon/attach/link.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "daemon/sources/address.h"
#include "pipeline/base/time.h"

#define READ_SIZE (128 * KIB)
#define PATIENCE_AFTER_STOP_NS (3 * NS_PER_SECOND)

/* Returns false at the deadline, and on first seeing the stop. */
static bool poll_socket(struct link *link, short events, int64_t deadline)
{
	struct pollfd fds[] = { { link->socket, events, 0 },
		                { link->stopped_at ? -1 : link->stop_fd, POLLIN, 0 } };
	int n_ready;
	do {
		int64_t left = MAX(deadline - monotonic_ns(), 0);
		struct timespec timeout = { left / NS_PER_SECOND, left % NS_PER_SECOND };
		n_ready = ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL);
	} while (n_ready < 0 && errno == EINTR);
	if (fds[1].revents)
		link->stopped_at = monotonic_ns();
	return fds[0].revents && !fds[1].revents;
}

static int await(struct link *link, short events, struct error *error)
{
	int64_t since = monotonic_ns();
	for (int64_t now = since;; now = monotonic_ns()) {
		int64_t patience = link->stopped_at ? PATIENCE_AFTER_STOP_NS : link->patience_ns;
		if (link->stopped_at && now - link->stopped_at >= link->grace_ns)
			return error_set(error, -ECANCELED, "stopped while waiting for %s",
			                 link->peer);
		if (now - since >= patience)
			return error_set(error, -ETIMEDOUT,
			                 "%s did not answer for %d s. Check that it is awake, and "
			                 "that the address is the right one",
			                 link->peer, (int)(patience / NS_PER_SECOND));
		if (poll_socket(link, events, since + patience))
			return 0;
	}
}

int link_connect(struct link *link, const char *address, struct error *error)
{
	struct address parsed;
	if (address_parse(address, &parsed, error) < 0)
		return error->code;
	link->socket =
		socket(parsed.socket.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int cause = 0;
	if (link->socket < 0 ||
	    connect(link->socket, (struct sockaddr *)&parsed.socket, parsed.size) < 0)
		cause = errno;
	if (cause == EINPROGRESS) {
		cause = -await(link, POLLOUT, &(struct error){ 0 });
		if (!cause)
			getsockopt(link->socket, SOL_SOCKET, SO_ERROR, &cause,
			           &(socklen_t){ sizeof(cause) });
	}
	if (cause)
		return error_set(error, -cause, "%s", strerror(cause));
	/* Requests are small, and none should wait for the last one's acknowledgement. */
	setsockopt(link->socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return 0;
}

void link_close(struct link *link)
{
	if (link->socket >= 0)
		close(link->socket);
	link->socket = -1;
	buffer_done(&link->input);
}

static int fail_closed(const struct link *link, struct error *error)
{
	if (link->n_received == 0)
		return error_set(error, -ECONNRESET,
		                 "%s closed the connection after 0 bytes. If the address is "
		                 "forwarded, check that the service runs at the far end",
		                 link->peer);
	return error_set(error, -ECONNRESET,
	                 "%s closed the connection: it has stopped, or the device is gone",
	                 link->peer);
}

static int check_transfer(const struct link *link, ssize_t size, struct error *error)
{
	if (size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR)))
		return 0;
	if (size == 0 || errno == EPIPE || errno == ECONNRESET)
		return fail_closed(link, error);
	return error_set(error, -errno, "lost the connection to %s: %s", link->peer,
	                 strerror(errno));
}

int link_send(struct link *link, struct bytes bytes, struct error *error)
{
	while (bytes_size(bytes) > 0 && await(link, POLLOUT, error) == 0) {
		ssize_t size = send(link->socket, bytes.at, bytes_size(bytes), MSG_NOSIGNAL);
		if (check_transfer(link, size, error) < 0)
			break;
		bytes.at += MAX(size, 0);
	}
	return error->code;
}

int link_receive(struct link *link, size_t size, struct error *error)
{
	while (link->input.size < size && await(link, POLLIN, error) == 0) {
		ssize_t got =
			read(link->socket, buffer_reserve(&link->input, READ_SIZE), READ_SIZE);
		if (check_transfer(link, got, error) < 0)
			break;
		link->input.size += (size_t)MAX(got, 0);
		link->n_received += (size_t)MAX(got, 0);
	}
	return error->code;
}

bool link_has_input(struct link *link, int64_t deadline)
{
	return monotonic_ns() < deadline &&
	       (link->input.size > 0 || poll_socket(link, POLLIN, deadline));
}
