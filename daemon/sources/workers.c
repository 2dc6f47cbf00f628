#include "daemon/sources/workers.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct worker {
	struct workers *workers;
	const char *name;
	void (*run)(void *argument);
	void *argument;
};

void workers_init(struct workers *workers, struct sources *sources, bool keeps_raw)
{
	*workers = (struct workers){ .sources = sources,
		                     .keeps_raw = keeps_raw,
		                     .stop_fd = eventfd(0, EFD_CLOEXEC) };
	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->one_ended, NULL);
}

/* Each thread joins the one that ended before it, so only the last is left to join at the end. */
static void *run_worker(void *argument)
{
	struct worker worker = *(struct worker *)argument;
	struct workers *workers = worker.workers;
	free(argument);
	pthread_setname_np(pthread_self(), worker.name);
	worker.run(worker.argument);
	pthread_mutex_lock(&workers->lock);
	if (workers->has_last_ended)
		pthread_join(workers->last_ended, NULL);
	workers->last_ended = pthread_self();
	workers->has_last_ended = true;
	workers->count--;
	pthread_cond_signal(&workers->one_ended);
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

bool workers_spawn(struct workers *workers, const char *name, void (*run)(void *argument),
                   void *argument)
{
	struct worker *worker = xmalloc(sizeof(*worker));
	*worker = (struct worker){ workers, name, run, argument };
	pthread_t thread;
	pthread_mutex_lock(&workers->lock);
	bool started = workers->count < MAX_WORKERS && !workers->is_stopping &&
	               pthread_create(&thread, NULL, run_worker, worker) == 0;
	workers->count += started;
	pthread_mutex_unlock(&workers->lock);
	if (!started)
		free(worker);
	return started;
}

struct source_request workers_request(struct workers *workers, int input)
{
	return (struct source_request){ .input = input,
		                        .cancelled = &workers->is_stopping,
		                        .stop_fd = workers->stop_fd,
		                        .may_rename = true,
		                        .keeps_raw = workers->keeps_raw };
}

void workers_stop(struct workers *workers)
{
	pthread_mutex_lock(&workers->lock);
	workers->is_stopping = true;
	eventfd_write(workers->stop_fd, 1);
	while (workers->count > 0)
		pthread_cond_wait(&workers->one_ended, &workers->lock);
	pthread_mutex_unlock(&workers->lock);
	if (workers->has_last_ended)
		pthread_join(workers->last_ended, NULL);
	close(workers->stop_fd);
}
