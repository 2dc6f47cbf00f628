#include "ctl/top/sampler.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ctl/failure.h"

int sampler_open(struct sampler *sampler, const char *socket, struct error *error)
{
	*sampler = (struct sampler){ .socket = socket, .is_connected = true };
	if (connection_open(&sampler->connection, socket, error) < 0)
		return error->code;
	sampler->done_fd = eventfd(0, EFD_CLOEXEC);
	if (sampler->done_fd >= 0)
		return 0;
	error_set(error, FAILURE_OTHER, "Cannot start: %s", strerror(errno));
	connection_close(&sampler->connection);
	return error->code;
}

static void *take_sample(void *context)
{
	struct sampler *sampler = context;
	if (sampler->is_connected)
		sample_take(&sampler->sample, sampler->before, &sampler->connection);
	eventfd_write(sampler->done_fd, 1);
	return NULL;
}

void sampler_start(struct sampler *sampler, struct question question, const struct sample *shown)
{
	question.session = question.session ? xasprintf("%s", question.session) : NULL;
	sampler->sample = (struct sample){ .question = question };
	sampler->before = shown;
	sampler->is_busy = true;
	if (!sampler->is_connected)
		sampler->is_connected = connection_open(&sampler->connection, sampler->socket,
		                                        &sampler->sample.error) == 0;
	/* A resize must interrupt the thread that draws. */
	sigset_t all, usual;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	if (pthread_create(&sampler->thread, NULL, take_sample, sampler) != 0)
		or_die(NULL);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
}

bool sampler_finish(struct sampler *sampler, struct sample *shown)
{
	struct sample *sample = &sampler->sample;
	eventfd_read(sampler->done_fd, &(eventfd_t){ 0 });
	pthread_join(sampler->thread, NULL);
	sampler->is_busy = false;
	if (sample->error.code == FAILURE_DISCONNECTED && sampler->is_connected) {
		connection_close(&sampler->connection);
		sampler->is_connected = false;
	}
	if (sample->is_same) {
		sample->reports = shown->reports;
		shown->reports = (struct reports){ 0 };
	}
	sample_done(shown);
	*shown = *sample;
	return !shown->is_same;
}

void sampler_close(struct sampler *sampler)
{
	if (sampler->is_connected)
		shutdown(sampler->connection.fd, SHUT_RDWR);
	if (sampler->is_busy) {
		pthread_join(sampler->thread, NULL);
		sample_done(&sampler->sample);
	}
	if (sampler->is_connected)
		connection_close(&sampler->connection);
	close(sampler->done_fd);
}
