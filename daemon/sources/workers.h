/* The threads of the sources that no client waits for, all stopped together. */
#pragma once

#include "daemon/sources/source.h"

#define MAX_WORKERS 256

struct workers {
	struct sources *sources;
	bool keeps_raw;
	atomic_bool is_stopping;
	int stop_fd; /* readable once that is set */
	pthread_mutex_t lock;
	pthread_cond_t one_ended;
	size_t count;
	pthread_t last_ended;
	bool has_last_ended;
};

void workers_init(struct workers *workers, struct sources *sources, bool keeps_raw);
/* Returns false, without running it, if there are too many or they are stopping. */
bool workers_spawn(struct workers *workers, const char *name, void (*run)(void *argument),
                   void *argument);
/* A request for a worker's source, with the parts that all of them share. */
struct source_request workers_request(struct workers *workers, int input);
/* Waits for them all. */
void workers_stop(struct workers *workers);
