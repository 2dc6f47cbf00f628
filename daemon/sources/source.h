/* A source reads one input through the pipeline into the store, on the thread that runs it. Each
 * trace in the input becomes a session. */
#pragma once

#include <sys/queue.h>

#include "sinks/store/store.h"

/* All that are running. Any thread may use these. */
struct sources {
	struct store *store;
	int64_t commit_interval_ns;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	LIST_HEAD(, source) list;
	atomic_size_t count;
};

void sources_init(struct sources *sources, struct store *store, int64_t commit_interval_ns);

/* If a source is writing the session, waits until all that it has been sent is on disk. */
void sources_sync(struct sources *sources, const struct session *session);
/* Likewise, but the source then ends. */
void sources_stop(struct sources *sources, const struct session *session);

struct source_status {
	struct session *session; /* to release */
	int64_t bytes;           /* read, before any decompression */
	int64_t total_bytes;     /* NULL unless the input is a file */
	int64_t packets;
	int64_t running_ns;
};

/* In an array to free. */
struct source_status *sources_list(struct sources *sources, size_t *count);

struct source_request {
	int input;
	const atomic_bool *cancelled;
	int stop_fd; /* becomes readable when that is set */
	struct session_record session;
	bool may_rename;
	bool keeps_raw; /* the input's own bytes too */
	/* These are optional, and called on the source's thread. */
	void (*on_session)(void *context, struct session *session); /* as each begins */
	void (*on_progress)(void *context,
	                    const struct source_status *status); /* ten a second at most */
	/* At the end of the input. Setting -ECANCELED makes the session interrupted, not complete.
	 */
	void (*on_end)(void *context, struct error *error);
	void *context;
};

struct source_result {
	struct session **sessions; /* each to release, in an array to free */
	size_t n_sessions;
	bool file_grew;
};

/* Returns once every session is stored and swept. Even after a failure, the result lists those that
 * were kept: an input without a single packet leaves none. */
int source_run(struct sources *sources, const struct source_request *request,
               struct source_result *result, struct error *error);
