/* The catalog of sessions, and what can be done to one. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/base/time.h"
#include "sinks/store/store.h"

SHAPE_DEFINE(session_record, SESSION_RECORD_COLUMNS, 0);

struct session *store_add_session(struct store *store, uint32_t id)
{
	struct session *session = xcalloc(1, sizeof(*session));
	session->store = store;
	session->id = id;
	session->references = 1;
	session->sweeps = (struct channel){ .session = session, .claim = CLAIM_SWEEP };
	pthread_mutex_init(&session->sweep_lock, NULL);
	store->last_id = MAX(store->last_id, id);
	return *ARRAY_PUSH(store->sessions, store->n_sessions) = session;
}

struct session *session_retain(struct session *session)
{
	session->references++;
	return session;
}

void session_release(struct session *session)
{
	if (!session || --session->references > 0)
		return;
	pthread_mutex_destroy(&session->sweep_lock);
	pool_done(&session->pool);
	free(session);
}

static struct session *find_by_name(const struct store *store, struct bytes name)
{
	for (size_t i = 0; i < store->n_sessions; i++) {
		struct bytes other = text_bytes(store->sessions[i]->record.name);
		if (bytes_size(other) == bytes_size(name) &&
		    memcmp(other.at, name.at, bytes_size(name)) == 0)
			return store->sessions[i];
	}
	return NULL;
}

static void unlist(struct session *session)
{
	struct store *store = session->store;
	pthread_mutex_lock(&store->lock);
	size_t kept = 0;
	for (size_t i = 0; i < store->n_sessions; i++)
		if (store->sessions[i] != session)
			store->sessions[kept++] = store->sessions[i];
	bool was_listed = kept < store->n_sessions;
	store->n_sessions = kept;
	pthread_mutex_unlock(&store->lock);
	if (was_listed)
		session->references--;
}

/* Among the sessions called NAME-NUMBER, and at least 1. */
static uint64_t highest_number(const struct store *store, const struct text *name)
{
	uint64_t highest = 1;
	for (size_t i = 0; i < store->n_sessions; i++) {
		struct bytes rest = text_bytes(store->sessions[i]->record.name);
		struct bytes start;
		uint64_t number;
		/* The dash reads as a minus sign. */
		if (bytes_take(&rest, name->size, &start) &&
		    memcmp(start.at, name->data, name->size) == 0 && bytes_start_with(rest, "-") &&
		    bytes_size(rest) <= 18 && bytes_parse_integer(rest, &number))
			highest = MAX(highest, 0 - number);
	}
	return highest;
}

struct session *store_create_session(struct store *store, const struct session_record *record,
                                     bool may_rename, struct error *error)
{
	struct buffer name = { 0 };
	struct session *session = NULL;
	buffer_printf(&name, "%.*s", TEXT_PRINTF(record->name));
	pthread_mutex_lock(&store->lock);
	if (may_rename && find_by_name(store, buffer_bytes(&name)))
		buffer_printf(&name, "-%" PRIu64, highest_number(store, record->name) + 1);
	if (!find_by_name(store, buffer_bytes(&name))) {
		session = session_retain(store_add_session(store, store->last_id + 1));
		session->record = (struct session_record){
			.name = pool_add(&session->pool, buffer_bytes(&name)),
			.started = unix_time_ns(),
			.cpus_reported_until = NULL_INT,
			.source_key = record->source_key,
			.trace_index = record->trace_index,
			.origin = pool_add_text(&session->pool, record->origin),
			.labels = pool_add_text(&session->pool, record->labels)
		};
		if (store->keeps_newcomers)
			*ARRAY_PUSH(store->newcomers, store->n_newcomers) = session_retain(session);
	}
	pthread_mutex_unlock(&store->lock);
	buffer_done(&name);
	if (!session)
		error_set(error, -EEXIST,
		          "there is a session named '%.*s' already; choose another name, or remove "
		          "it with `rm`",
		          TEXT_PRINTF(record->name));
	return session;
}

static struct session *find_default(const struct store *store, struct error *error)
{
	struct session *live = NULL;
	for (size_t i = 0; i < store->n_sessions; i++) {
		if (store->sessions[i]->record.state != SESSION_LIVE)
			continue;
		if (live) {
			error_set(error, -EINVAL,
			          "several sessions are live; choose one with --session");
			return NULL;
		}
		live = store->sessions[i];
	}
	if (store->n_sessions == 0) {
		error_set(error, -ENOENT,
		          "the store has no sessions yet; add one with `gtracectl ingest FILE`");
		return NULL;
	}
	return live ? live : store->sessions[store->n_sessions - 1];
}

struct session *store_find_session(struct store *store, const struct bytes *name,
                                   struct error *error)
{
	pthread_mutex_lock(&store->lock);
	struct session *session = name ? find_by_name(store, *name) : find_default(store, error);
	if (session)
		session_retain(session);
	pthread_mutex_unlock(&store->lock);
	if (!session && name)
		error_set(error, -ENOENT,
		          "there is no session named '%.*s'; `gtracectl sessions` lists them",
		          (int)bytes_size(*name), name->at);
	return session;
}

struct session **store_list_sessions(struct store *store, size_t *count)
{
	pthread_mutex_lock(&store->lock);
	struct session **sessions = xcalloc(store->n_sessions, sizeof(*sessions));
	for (*count = 0; *count < store->n_sessions; ++*count)
		sessions[*count] = session_retain(store->sessions[*count]);
	pthread_mutex_unlock(&store->lock);
	return sessions;
}

struct session **store_take_newcomers(struct store *store, size_t *count)
{
	pthread_mutex_lock(&store->lock);
	for (size_t i = 0; !store->keeps_newcomers && i < store->n_sessions; i++)
		*ARRAY_PUSH(store->newcomers, store->n_newcomers) =
			session_retain(store->sessions[i]);
	struct session **sessions = store->newcomers;
	*count = store->n_newcomers;
	store->newcomers = NULL;
	store->n_newcomers = 0;
	store->keeps_newcomers = true;
	pthread_mutex_unlock(&store->lock);
	return sessions;
}

size_t store_count_sessions(struct store *store)
{
	pthread_mutex_lock(&store->lock);
	size_t count = store->n_sessions;
	pthread_mutex_unlock(&store->lock);
	return count;
}

const char *session_state_name(enum session_state state)
{
	static const char *const names[] = { "live", "complete", "interrupted", "failed",
		                             "removing" };
	return names[state];
}

struct session_record session_describe(struct session *session)
{
	pthread_mutex_lock(&session->store->lock);
	struct session_record record = session->record;
	pthread_mutex_unlock(&session->store->lock);
	return record;
}

void session_set_state(struct channel *channel, enum session_state state)
{
	struct session *session = channel->session;
	pthread_mutex_lock(&session->store->lock);
	session->record.state = state;
	pthread_mutex_unlock(&session->store->lock);
	channel_write_edits(channel, &(struct buffer){ 0 });
}

int session_save(struct session *session, struct error *error)
{
	struct channel channel = { .session = session };
	channel_write_edits(&channel, &(struct buffer){ 0 });
	return channel_sync(&channel, error);
}

static bool exchange_pin(struct session *session, bool is_pinned)
{
	pthread_mutex_lock(&session->store->lock);
	bool was_pinned = session->record.is_pinned;
	session->record.is_pinned = is_pinned;
	pthread_mutex_unlock(&session->store->lock);
	return was_pinned;
}

/* The sweep lock keeps retention out, so nothing expires once this has returned. */
int session_pin(struct session *session, bool is_pinned, struct error *error)
{
	pthread_mutex_lock(&session->sweep_lock);
	bool was_pinned = exchange_pin(session, is_pinned);
	if (session->is_removed)
		error_set(error, -ENOENT, "the session has been removed");
	if (error->code < 0 || session_save(session, error) < 0)
		exchange_pin(session, was_pinned);
	pthread_mutex_unlock(&session->sweep_lock);
	return error->code;
}

int session_reopen(struct channel *channel, struct error *error)
{
	static const enum record_type lane_records[] = { RECORD_LANE, RECORD_RUN, RECORD_BLOCK };
	struct session *session = channel->session;
	struct buffer edits = { 0 };
	struct txn txn;
	pthread_mutex_lock(&session->sweep_lock);
	channel_sync(&session->sweeps, &(struct error){ 0 });
	session->is_settled = session->is_stopping = false;
	session->times_reopened++;
	txn_begin(&txn, session->store->environment, false, error);
	for (size_t i = 0; i < ARRAY_SIZE(lane_records); i++) {
		struct key prefix = lane_key(session->id, lane_records[i],
		                             lane_id(FACT_LOSS, 0, LOSSES_AT_END));
		for (struct record record = { 0 }; txn_next(&txn, prefix, &record);)
			edits_delete(&edits, key_bytes(&record.key));
	}
	txn_abort(&txn);
	if (edits.size) {
		struct key swept = record_key(session->id, RECORD_SWEPT);
		edits_delete(&edits, key_bytes(&swept));
	}
	if (session->is_removed)
		error_set(error, -ECANCELED, "the session has been removed");
	else
		session_set_state(channel, SESSION_LIVE);
	channel_write_edits(channel, &edits);
	int r = channel_sync(channel, error);
	pthread_mutex_unlock(&session->sweep_lock);
	return r < 0 ? r : error->code;
}

int session_remove(struct session *session, struct error *error)
{
	session->is_removed = true;
	pthread_mutex_lock(&session->sweep_lock);
	channel_sync(&session->sweeps, &(struct error){ 0 });
	struct channel channel = { .session = session };
	int r;
	session_set_state(&channel, SESSION_REMOVING);
	do {
		channel_erase_some(&channel);
		r = channel_sync(&channel, error);
	} while (r == 0 && !session->is_erased);
	pthread_mutex_unlock(&session->sweep_lock);
	if (r == 0)
		unlist(session);
	return r;
}
