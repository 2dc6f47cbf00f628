/* Takes samples on a thread, so that keys work however slow the daemon is. It connects again after
 * losing the daemon. */
#pragma once

#include <pthread.h>

#include "ctl/top/sample.h"

struct sampler {
	const char *socket;
	struct connection connection;
	bool is_connected, is_busy;
	int done_fd; /* readable once the sample has been taken */
	pthread_t thread;
	struct sample sample;
	const struct sample *before;
};

/* Fails if there is no daemon now. Close it only after success. */
int sampler_open(struct sampler *sampler, const char *socket, struct error *error);
void sampler_close(struct sampler *sampler);

/* `shown` must not change until sampler_finish(), which replaces it with the new sample. */
void sampler_start(struct sampler *sampler, struct question question, const struct sample *shown);
/* Returns whether the reports are new. */
bool sampler_finish(struct sampler *sampler, struct sample *shown);
