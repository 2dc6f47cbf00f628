/* The store and its catalog of sessions. Every function here may be called from any thread. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "pipeline/base/time.h"
#include "sinks/store/writer.h"

/* These values are stored. */
enum session_state {
	SESSION_LIVE,
	SESSION_COMPLETE,
	SESSION_INTERRUPTED,
	SESSION_FAILED,
	SESSION_REMOVING
};

/* clang-format off */
#define SESSION_RECORD_COLUMNS(X) \
	X(TEXT, name) \
	X(INT, state) \
	X(INT, started) /* Unix nanoseconds */ \
	X(INT, packets) \
	X(INT, input_bytes) \
	X(INT, stored_bytes) \
	X(INT, losses) /* the pipeline's */ \
	X(INT, cpus_reported_until) /* the trace time that every CPU has reached, or NULL */ \
	X(INT, source_key) /* identifies a watched file; else 0 */ \
	X(INT, trace_index) /* which of the input's traces it is */ \
	X(INT, source_offset) /* everything before this byte of the input is stored */ \
	X(INT, source_fingerprint) /* of a watched file up to there */ \
	X(INT, is_pinned) \
	X(INT, horizon) /* facts before this time are refused; the views' horizon follows it */ \
	X(INT, expired_bytes) \
	X(TEXT, origin) \
	X(ARGS, labels)
SHAPE_DECLARE(session_record, SESSION_RECORD_COLUMNS);
/* clang-format on */

struct session {
	struct store *store;
	uint32_t id;
	struct pool pool; /* the record's texts, which never change */
	atomic_uint references;
	atomic_bool is_removed;
	atomic_bool is_stopping; /* its source has been told to end */
	atomic_bool is_erased;   /* the removal has been committed */
	atomic_uint times_reopened;
	atomic_bool
		is_settled; /* it has ended and been swept to the end, so nothing in it changes */

	bool is_too_damaged; /* for its horizon to move; the retention thread's own */

	/* Under the store's lock. */
	struct session_record record;
	int64_t sweep_until; /* what the background sweeper should do next, or 0 */

	/* Under sweep_lock. */
	pthread_mutex_t sweep_lock;
	struct channel sweeps;
	int64_t calm_at_facts,
		calm_at_time; /* after late facts, background sweeps wait for either */
};

/* 0 is no limit. */
struct store_limits {
	int64_t max_size, max_age_ns;
};

#define LEAST_MAX_SIZE ((int64_t)(16 * MIB))

/* Since the store was opened. */
struct store_meters {
	int64_t commits, commit_ns;
	int64_t expired_bytes;  /* deleted by retention */
	bool is_full;           /* so the sources are paused */
	enum shortage shortage; /* why */
};

/* The deadline is a monotonic time. */
static inline void wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline)
{
	pthread_cond_clockwait(
		condition, lock, CLOCK_MONOTONIC,
		&(struct timespec){ deadline / NS_PER_SECOND, deadline % NS_PER_SECOND });
}

struct store {
	struct store_limits limits;
	char *folder;
	int lock_fd;
	struct MDB_env *environment;
	struct writer *writer;
	struct session catalog; /* stands in for a session in writes that belong to none */
	atomic_bool is_closing;

	pthread_mutex_t lock;
	struct session **sessions; /* oldest first */
	size_t n_sessions;
	struct session **newcomers; /* for store_take_newcomers(), once that has been called */
	size_t n_newcomers;
	bool keeps_newcomers;
	uint32_t last_id;
	int64_t latest_arrival;
	struct store_meters meters;
	pthread_cond_t sweep_wanted;
	pthread_t sweeper;
	bool has_sweeper;
	/* The writer's, from the moment that it pauses the sources; the meters tell of long pauses.
	 */
	enum shortage shortage;
	int64_t short_since;
	pthread_cond_t retention_wanted;
	pthread_t retention;
	bool has_retention;
	void (*tell)(bool is_warning, const char *line);
	char *untold; /* a warning from before there was a `tell` */
};

/* Creates the store in the folder if need be. Sessions that were live are now interrupted. */
struct store *store_open(const char *folder, struct store_limits limits, struct error *error);
/* False while the writer is stuck, for 5 s in one job or commit, or if LMDB has given up. Waiting
 * for room is not being stuck.
 */
bool store_is_healthy(struct store *store);
struct store_meters store_read_meters(struct store *store);
/* For the writer, which calls it often for as long as the sources are paused. */
void store_set_shortage(struct store *store, enum shortage shortage);
/* From now on the store says through this what it does of its own accord. */
void store_listen(struct store *store, void (*tell)(bool is_warning, const char *line));
void store_tell(struct store *store, bool is_warning, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Every session must have been released. */
void store_close(struct store *store);

/* Lists a session with an empty record. Needs the store's lock once other threads run. */
struct session *store_add_session(struct store *store, uint32_t id);
/* Each session that these return must be released. With `may_rename`, a name that is taken gets a
 * number; without, it is an error. Of the record, only its texts, source_key and trace_index are
 * used. */
struct session *store_create_session(struct store *store, const struct session_record *record,
                                     bool may_rename, struct error *error);
/* With no name: the only live session, else the newest. */
struct session *store_find_session(struct store *store, const struct bytes *name,
                                   struct error *error);
/* Oldest first, in an array to free. */
struct session **store_list_sessions(struct store *store, size_t *count);

/* Likewise for those that were made since the last call, even if they have been removed again. */
struct session **store_take_newcomers(struct store *store, size_t *count);
size_t store_count_sessions(struct store *store);

const char *session_state_name(enum session_state state);
struct session *session_retain(struct session *session);
void session_release(struct session *session);

struct session_record session_describe(struct session *session);
/* Any write to a session stores its record too; this makes one. */
void session_set_state(struct channel *channel, enum session_state state);
/* Returns once its record is on disk. */
int session_save(struct session *session, struct error *error);
/* Retention leaves a pinned session alone. */
int session_pin(struct session *session, bool is_pinned, struct error *error);
/* Makes a session that has ended live again, and forgets the losses that only its end had caused.
 */
int session_reopen(struct channel *channel, struct error *error);
/* Nothing may be writing facts to it. */
int session_remove(struct session *session, struct error *error);
