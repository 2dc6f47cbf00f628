#include "sinks/store/retention.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/base/sort.h"
#include "pipeline/base/time.h"
#include "sinks/store/expiry.h"
#include "sinks/store/verify.h"

/* The rest is for pages that readers hold, or that are too scattered to use. */
#define PERCENT_IN_USE 75
/* Each move of a horizon has a fixed cost, so a limit is kept in steps of this fraction. */
#define STEPS_PER_LIMIT 32
#define LONGEST_AGE_STEP_NS (600 * NS_PER_SECOND)
#define TICK_NS (250 * NS_PER_MS)
#define STALE_READER_INTERVAL_NS (10 * NS_PER_SECOND)
#define FAILURE_INTERVAL_NS (60 * NS_PER_SECOND)

#define NOTHING_OLD INT64_MIN

struct retention {
	struct store *store;
	struct session **sessions; /* during a step */
	size_t n_sessions;
	int64_t next_by_age, next_by_size, next_reader_check, next_complaint; /* monotonic times */
};

int64_t retention_file_limit(const struct store *store)
{
	/* The folder itself takes a little, as does the filesystem's map of the file. */
	int64_t cap = store->limits.max_size;
	return cap ? cap - LOCK_FILE_SIZE - (int64_t)(64 * KIB) - cap / 4096 : 0;
}

static void list_sessions(struct retention *retention)
{
	retention->sessions = store_list_sessions(retention->store, &retention->n_sessions);
}

static void release_sessions(struct retention *retention)
{
	for (size_t i = 0; i < retention->n_sessions; i++)
		session_release(retention->sessions[i]);
	free(retention->sessions);
}

static bool is_protected(struct session *session)
{
	return session->is_removed || session_describe(session).is_pinned;
}

static void remove_expired(struct session *session, struct error *error)
{
	struct session_record record = session_describe(session);
	if (session_remove(session, error) < 0)
		return;
	pthread_mutex_lock(&session->store->lock);
	session->store->meters.expired_bytes += record.stored_bytes;
	pthread_mutex_unlock(&session->store->lock);
	store_tell(session->store, false, "Session expired: name=%.*s stored_bytes=%" PRId64,
	           TEXT_PRINTF(record.name), record.stored_bytes);
}

enum verdict { KEEP, CUT, REMOVE };

static enum verdict judge(struct session *session, int64_t arrived_by, struct cut *cut,
                          struct error *error)
{
	struct session_record record = session_describe(session);
	if (is_protected(session))
		return KEEP;
	struct txn txn;
	txn_begin(&txn, session->store->environment, false, error);
	bool has_old = arrivals_find_cut(&txn, session->id, arrived_by, cut);
	txn_abort(&txn);
	if (error->code < 0)
		return KEEP;
	if (cut->takes_all && record.state != SESSION_LIVE)
		return has_old || record.started <= arrived_by ? REMOVE : KEEP;
	return has_old && !session->is_too_damaged ? CUT : KEEP;
}

/* Returns whether it had anything that old. */
static bool try_to_expire(struct session *session, int64_t arrived_by, bool is_repaired,
                          struct error *error)
{
	struct cut cut;
	if (judge(session, arrived_by, &cut, error) == KEEP)
		return false;
	pthread_mutex_lock(&session->sweep_lock);
	enum verdict verdict = judge(session, arrived_by, &cut, error);
	if (verdict == CUT)
		expire_session_start(session, &cut, error);
	session->is_too_damaged |= is_repaired && error->code == -EBADMSG;
	if (verdict == REMOVE)
		session->is_removed = true;
	pthread_mutex_unlock(&session->sweep_lock);
	if (verdict == REMOVE)
		remove_expired(session, error);
	return verdict != KEEP;
}

static bool expire_session(struct session *session, int64_t arrived_by, struct error *error)
{
	bool had_old = try_to_expire(session, arrived_by, false, error);
	if (error->code != -EBADMSG)
		return had_old;
	repair_and_log(session, &session->store->is_closing, &(struct error){ 0 });
	error->code = 0;
	return try_to_expire(session, arrived_by, true, error);
}

/* Returns whether anything went. */
static bool expire(struct retention *retention, int64_t arrived_by)
{
	struct store *store = retention->store;
	bool has_expired = false;
	for (size_t i = 0; i < retention->n_sessions && !store->is_closing; i++) {
		struct session *session = retention->sessions[i];
		struct error error = { 0 };
		has_expired |= expire_session(session, arrived_by, &error) && error.code == 0;
		if (error.code == 0 || store->is_closing || session->is_removed ||
		    monotonic_ns() < retention->next_complaint)
			continue;
		retention->next_complaint = monotonic_ns() + FAILURE_INTERVAL_NS;
		store_tell(store, true, "Cannot expire old data: name=%.*s cause=%s",
		           TEXT_PRINTF(session_describe(session).name), error.message);
	}
	return has_expired;
}

struct portion {
	int64_t arrived_at, bytes;
};

/* Appends its oldest arrivals, up to that many stored bytes. */
static void add_portions(struct txn *txn, struct session *session, int64_t bytes,
                         struct buffer *portions)
{
	struct session_record record = session_describe(session);
	struct record stored = { 0 };
	struct arrival arrival;
	double bytes_per_input = 0;
	/* It can only go whole, once it has ended. */
	while (!session->is_too_damaged && bytes > 0 &&
	       arrivals_next(txn, session->id, &stored, &arrival)) {
		if (bytes_per_input == 0)
			bytes_per_input = (double)MAX(record.stored_bytes, 1) /
			                  (double)(MAX(record.input_bytes, arrival.input_to) -
			                           arrival.input_from);
		struct portion portion = {
			arrival.at,
			(int64_t)(bytes_per_input * (double)(arrival.input_to - arrival.input_from))
		};
		buffer_append(portions, &portion, sizeof(portion));
		bytes -= portion.bytes;
	}
	if (stored.key.size == 0 && record.state != SESSION_LIVE)
		buffer_append(
			portions,
			&(struct portion){ MAX(record.started, arrivals_latest(txn, session->id)),
		                           record.stored_bytes },
			sizeof(struct portion));
}

/* The time by which the oldest that many bytes had arrived. */
static int64_t time_of_oldest(const struct retention *retention, int64_t bytes)
{
	struct buffer portions = { 0 };
	for (size_t i = 0; i < retention->n_sessions; i++) {
		struct txn txn;
		txn_begin(&txn, retention->store->environment, false, &(struct error){ 0 });
		if (!is_protected(retention->sessions[i]))
			add_portions(&txn, retention->sessions[i], bytes, &portions);
		txn_abort(&txn);
	}
	size_t count = portions.size / sizeof(struct portion);
	struct sort_item *items = xmalloc(2 * count * sizeof(*items));
	for (size_t i = 0; i < count; i++) {
		const struct portion *portion = (const struct portion *)portions.data + i;
		items[i] = (struct sort_item){ portion->arrived_at, portion };
	}
	const struct sort_item *sorted = sort_items(items, items + count, count);
	int64_t time = NOTHING_OLD;
	for (size_t i = 0; i < count && bytes > 0; i++) {
		time = sorted[i].key;
		bytes -= ((const struct portion *)sorted[i].value)->bytes;
	}
	free(items);
	buffer_done(&portions);
	return time;
}

/* How many of the sessions' stored bytes should go now. Pinned data stays where it is, so only the
 * rest needs space to turn over in. */
static int64_t excess_bytes(const struct retention *retention, int64_t used, bool is_short)
{
	double pinned_share = 0;
	double stored = 1;
	for (size_t i = 0; i < retention->n_sessions; i++) {
		struct session_record record = session_describe(retention->sessions[i]);
		pinned_share += record.is_pinned ? (double)record.stored_bytes : 0;
		stored += (double)record.stored_bytes;
	}
	int64_t pinned = (int64_t)((double)used * pinned_share / stored);
	int64_t cap = retention_file_limit(retention->store);
	int64_t space = MAX(cap - room_reserve(cap) - pinned, 0);
	int64_t excess = used - pinned - space / 100 * PERCENT_IN_USE;
	if (excess <= 0 && !is_short)
		return 0;
	/* In parts, so that what is freed can be used while the rest goes. */
	int64_t step = space / STEPS_PER_LIMIT + MIN(MAX(excess, 0), cap / 8);
	return (int64_t)((double)step * stored / (double)MAX(used, 1)) + 1;
}

static bool is_short_of_cap(struct store *store)
{
	pthread_mutex_lock(&store->lock);
	bool is_short = store->shortage == SHORT_OF_CAP;
	pthread_mutex_unlock(&store->lock);
	return is_short;
}

/* Returns whether anything went. */
static bool keep_size(struct retention *retention, bool is_short)
{
	struct store *store = retention->store;
	int64_t cap = retention_file_limit(store);
	int64_t used = environment_used(store->environment);
	if (!cap || (!is_short && used < (cap - room_reserve(cap)) / 100 * PERCENT_IN_USE))
		return false;
	list_sessions(retention);
	int64_t bytes = excess_bytes(retention, used, is_short);
	bool has_expired = bytes > 0 && expire(retention, time_of_oldest(retention, bytes));
	release_sessions(retention);
	return has_expired;
}

static void keep_age(struct retention *retention)
{
	int64_t age = retention->store->limits.max_age_ns;
	if (!age || monotonic_ns() < retention->next_by_age)
		return;
	list_sessions(retention);
	expire(retention, unix_time_ns() - age);
	release_sessions(retention);
	retention->next_by_age = monotonic_ns() + MIN(age / STEPS_PER_LIMIT, LONGEST_AGE_STEP_NS);
}

int64_t retention_catch_up(struct store *store)
{
	struct retention retention = { .store = store };
	keep_age(&retention);
	while (keep_size(&retention, false))
		continue;
	return store_read_meters(store).expired_bytes;
}

void *retain_in_background(void *argument)
{
	struct store *store = argument;
	struct retention retention = { .store = store };
	pthread_setname_np(pthread_self(), "retention");
	while (!store->is_closing) {
		int64_t now = monotonic_ns();
		if (now >= retention.next_reader_check) {
			environment_drop_stale_readers(store->environment);
			retention.next_reader_check = now + STALE_READER_INTERVAL_NS;
		}
		keep_age(&retention);
		/* The writer needs a moment to see the room that the last step made. */
		if (keep_size(&retention,
		              now >= retention.next_by_size && is_short_of_cap(store))) {
			retention.next_by_size = monotonic_ns() + TICK_NS;
			continue;
		}
		bool has_limits = store->limits.max_size || store->limits.max_age_ns;
		pthread_mutex_lock(&store->lock);
		if (!store->is_closing)
			wait_until(&store->retention_wanted, &store->lock,
			           has_limits ? now + TICK_NS : retention.next_reader_check);
		pthread_mutex_unlock(&store->lock);
	}
	return NULL;
}
