#include "sinks/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pipeline/base/time.h"
#include "sinks/store/arrivals.h"
#include "sinks/store/retention.h"
#include "sinks/store/sweeper.h"

/* A healthy job or commit takes milliseconds. */
#define STUCK_AFTER_NS (5 * NS_PER_SECOND)
/* Sources often wait a moment for retention to catch up. That is not being full. */
#define FULL_AFTER_NS NS_PER_SECOND
#define EVICT_AFTER_NS (5 * NS_PER_SECOND)

/* LMDB itself would admit a second daemon. */
static int lock_folder(struct store *store, struct error *error)
{
	store->lock_fd = open(store->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->lock_fd >= 0 && flock(store->lock_fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == EWOULDBLOCK)
		return error_set(error, -EBUSY, "another gtraced is using the store");
	return error_set(error, -errno, "cannot open the store: %s", strerror(errno));
}

/* Returns whether the store is new. */
static bool check_format(struct txn *txn)
{
	struct key key = record_key(CATALOG, RECORD_FORMAT);
	uint32_t format = STORE_FORMAT;
	struct record any;
	if (txn_get_copy(txn, key, &format, sizeof(format))) {
		if (format != STORE_FORMAT)
			error_set(txn->error, -EPROTO,
			          "the store has format %" PRIu32
			          ", and this gtraced reads format %d",
			          format, STORE_FORMAT);
	} else if (txn_seek(txn, key_with((struct key){ 0 }, 0, 1), 0, &any)) {
		error_set(txn->error, -EPROTO,
		          "the folder holds a database that is not a gtrace store");
	} else {
		return true;
	}
	return false;
}

static void inspect(struct txn *txn)
{
	check_format(txn);
	for (struct record record = { 0 };
	     txn_next_unchecked(txn, session_prefix(CATALOG), &record);)
		continue;
}

/* Its rows do not need its record. It is pinned, since it may have been. */
static void describe_afresh(struct txn *txn, struct session *session)
{
	session->record =
		(struct session_record){ .name = pool_printf(&session->pool, "recovered-%" PRIu32,
		                                             session->id),
		                         .state = SESSION_INTERRUPTED,
		                         .started = unix_time_ns(),
		                         .cpus_reported_until = NULL_INT,
		                         .is_pinned = true,
		                         .horizon = load_horizon(txn, session->id).ts };
}

static int load_catalog(struct store *store, struct error *error)
{
	struct txn txn;
	txn_begin(&txn, store->environment, true, error);
	if (check_format(&txn))
		txn_put(&txn, record_key(CATALOG, RECORD_FORMAT),
		        bytes_of(&(uint32_t){ STORE_FORMAT }, sizeof(uint32_t)));
	struct record record = { 0 };
	bool is_intact;
	if (txn_next_checked(&txn, record_key(CATALOG, RECORD_LAST_ID), &record, &is_intact) &&
	    is_intact)
		bytes_take_copy(&record.value, &store->last_id, sizeof(store->last_id));
	record = (struct record){ 0 };
	while (txn_next_checked(&txn, record_key(CATALOG, RECORD_SESSION), &record, &is_intact)) {
		struct session *session =
			store_add_session(store, (uint32_t)key_field(&record.key, 0, 4));
		if (!is_intact ||
		    !row_unpack(&session_record_shape, record.value, &session->record,
		                &session->pool) ||
		    (uint64_t)session->record.state > SESSION_REMOVING)
			describe_afresh(&txn, session);
		if (session->record.state == SESSION_LIVE)
			session->record.state = SESSION_INTERRUPTED;
	}
	return txn_commit(&txn);
}

/* Damage to a session is for whoever reads that to report. */
static void find_latest_arrival(struct store *store)
{
	for (size_t i = 0; i < store->n_sessions; i++) {
		struct txn txn;
		txn_begin(&txn, store->environment, false, &(struct error){ 0 });
		int64_t at = arrivals_latest(&txn, store->sessions[i]->id);
		store->latest_arrival = MAX(store->latest_arrival, at);
		txn_abort(&txn);
	}
}

/* A removal that a crash cut short. */
static void finish_removals(struct store *store)
{
	for (size_t i = store->n_sessions; i-- > 0;) {
		if (store->sessions[i]->record.state != SESSION_REMOVING)
			continue;
		struct session *session = session_retain(store->sessions[i]);
		session_remove(session, &(struct error){ 0 });
		session_release(session);
	}
}

bool store_is_healthy(struct store *store)
{
	return writer_busy_ns(store->writer) < STUCK_AFTER_NS &&
	       !environment_is_broken(store->environment);
}

struct store_meters store_read_meters(struct store *store)
{
	pthread_mutex_lock(&store->lock);
	struct store_meters meters = store->meters;
	pthread_mutex_unlock(&store->lock);
	return meters;
}

void store_set_shortage(struct store *store, enum shortage shortage)
{
	int64_t now = monotonic_ns();
	pthread_mutex_lock(&store->lock);
	if (store->shortage == SHORT_OF_NOTHING)
		store->short_since = now;
	if (shortage == SHORT_OF_CAP)
		pthread_cond_signal(&store->retention_wanted);
	store->shortage = shortage;
	int64_t waited = now - store->short_since;
	bool was_full = store->meters.is_full;
	bool is_full = store->meters.is_full =
		shortage != SHORT_OF_NOTHING && waited >= FULL_AFTER_NS;
	store->meters.shortage = is_full ? shortage : SHORT_OF_NOTHING;
	pthread_mutex_unlock(&store->lock);
	if (shortage == SHORT_FOR_READERS && waited >= EVICT_AFTER_NS)
		environment_evict_readers(store->environment, now - EVICT_AFTER_NS);
	if (is_full && !was_full)
		store_tell(store, true, "Sources paused until the store has room: cause=%s",
		           shortage_name(shortage));
	if (was_full && !is_full)
		store_tell(store, false, "Sources resumed: paused_s=%" PRId64,
		           waited / NS_PER_SECOND);
}

void store_listen(struct store *store, void (*tell)(bool is_warning, const char *line))
{
	pthread_mutex_lock(&store->lock);
	store->tell = tell;
	if (store->untold)
		tell(true, store->untold);
	pthread_mutex_unlock(&store->lock);
}

void store_tell(struct store *store, bool is_warning, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *line = xvasprintf(format, arguments);
	va_end(arguments);
	pthread_mutex_lock(&store->lock);
	void (*tell)(bool, const char *) = store->tell;
	if (!tell && is_warning) {
		free(store->untold);
		store->untold = xasprintf("%s", line);
	}
	pthread_mutex_unlock(&store->lock);
	if (tell)
		tell(is_warning, line);
	free(line);
}

static int start_writing(struct store *store, int64_t max_file_size, struct error *error)
{
	store->environment = environment_open(store->folder, max_file_size, error);
	if (store->environment)
		store->writer = writer_start(store);
	return error->code;
}

static void stop_writing(struct store *store)
{
	writer_stop(store->writer);
	store->writer = NULL;
}

/* LMDB's file never shrinks, so one that is over the cap gives way to a copy. */
static void shrink(struct store *store, int64_t size, struct error *error)
{
	struct error failure = { 0 };
	int64_t cap = retention_file_limit(store);
	int64_t expired = retention_catch_up(store);
	stop_writing(store);
	int64_t used = environment_used(store->environment);
	if (used + used / 64 + room_reserve(used) / 2 > cap)
		error_set(&failure, -ENOSPC, "pinned sessions need more than that");
	else
		environment_compact(store->environment, store->lock_fd, &failure);
	int64_t new_cap = failure.code < 0 ? MAX(size, used + room_reserve(used)) : cap;
	environment_close(store->environment);
	if (start_writing(store, new_cap, error) < 0)
		return;
	if (failure.code < 0)
		store_tell(
			store, true,
			"The store stays larger than --max-size until a later start: bytes=%" PRId64
			" max_size=%" PRId64 " expired_bytes=%" PRId64 " cause=%s",
			size, store->limits.max_size, expired, failure.message);
	else
		store_tell(store, true,
		           "The store was larger than --max-size, and has been shrunk: "
		           "old_bytes=%" PRId64 " bytes=%" PRId64 " expired_bytes=%" PRId64,
		           size, environment_size(store->environment), expired);
}

static int64_t data_file_size(const struct store *store)
{
	struct stat file;
	return fstatat(store->lock_fd, "data.mdb", &file, 0) == 0 ? file.st_size : 0;
}

static int start(struct store *store, struct error *error)
{
	if (lock_folder(store, error) < 0 || environment_probe(store->folder, inspect, error) < 0)
		return error->code;
	int64_t cap = retention_file_limit(store);
	if (cap && store->limits.max_size < LEAST_MAX_SIZE)
		return error_set(error, -EINVAL, "--max-size must be at least 16M");
	int64_t size = data_file_size(store);
	bool is_too_large = cap && size > cap;
	if (start_writing(store, is_too_large ? 0 : cap, error) < 0 ||
	    load_catalog(store, error) < 0)
		return error->code;
	find_latest_arrival(store);
	finish_removals(store);
	if (is_too_large)
		shrink(store, size, error);
	return error->code;
}

struct store *store_open(const char *folder, struct store_limits limits, struct error *error)
{
	struct store *store = xcalloc(1, sizeof(*store));
	store->limits = limits;
	store->catalog.store = store;
	store->folder = xasprintf("%s", folder);
	pthread_mutex_init(&store->lock, NULL);
	pthread_cond_init(&store->sweep_wanted, NULL);
	pthread_cond_init(&store->retention_wanted, NULL);
	if (start(store, error) < 0) {
		store_close(store);
		return NULL;
	}
	store->has_sweeper = pthread_create(&store->sweeper, NULL, sweep_in_background, store) == 0;
	store->has_retention =
		pthread_create(&store->retention, NULL, retain_in_background, store) == 0;
	return store;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	pthread_mutex_lock(&store->lock);
	store->is_closing = true;
	pthread_cond_signal(&store->sweep_wanted);
	pthread_cond_signal(&store->retention_wanted);
	pthread_mutex_unlock(&store->lock);
	if (store->has_sweeper)
		pthread_join(store->sweeper, NULL);
	if (store->has_retention)
		pthread_join(store->retention, NULL);
	stop_writing(store);
	for (size_t i = 0; i < store->n_sessions; i++)
		session_release(store->sessions[i]);
	environment_close(store->environment);
	if (store->lock_fd >= 0)
		close(store->lock_fd);
	pthread_mutex_destroy(&store->lock);
	pthread_cond_destroy(&store->sweep_wanted);
	pthread_cond_destroy(&store->retention_wanted);
	free(store->untold);
	free(store->sessions);
	for (size_t i = 0; i < store->n_newcomers; i++)
		session_release(store->newcomers[i]);
	free(store->newcomers);
	free(store->folder);
	free(store);
}
