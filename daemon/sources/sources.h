/* The sources that are running, for other threads to look at and to interrupt. */
#pragma once

#include <sys/queue.h>

#include "pipeline/decode/stream.h"
#include "sinks/store/store.h"

struct source_status {
	struct session *session;
	int64_t bytes;       /* read, before any decompression */
	int64_t total_bytes; /* NULL unless the input is a file that is not followed */
	struct stream_status stream;
	bool is_catching_up; /* with what is stored already */
	int64_t started_at;  /* these are monotonic times */
	int64_t last_read_at;
	struct rate_mark {
		int64_t at, bytes;
	} marks[2]; /* a few seconds back, and since */
};

/* A source's part in the list. All of it is under the list's lock. */
struct source_entry {
	LIST_ENTRY(source_entry) link;
	struct source_status status;
	int wake_fd;
	uint64_t syncs_wanted, syncs_done;
	bool must_stop;
};

struct sources {
	struct store *store;
	int64_t commit_interval_ns;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	LIST_HEAD(, source_entry) list;
	atomic_size_t count;
	atomic_bool daemon_is_stopping;
};

void sources_init(struct sources *sources, struct store *store, int64_t commit_interval_ns);

/* If a source is writing the session, waits until all that it has been sent is on disk, unless
 * the store is full. */
void sources_sync(struct sources *sources, const struct session *session);
/* Likewise, but the source then ends. */
void sources_stop(struct sources *sources, const struct session *session);

/* In an array to free, with each session to release. */
struct source_status *sources_list(struct sources *sources, size_t *count);
