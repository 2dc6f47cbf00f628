#include "sinks/store/commit.h"

#include <stdlib.h>

#include "pipeline/base/time.h"
#include "sinks/store/memo.h"

/* Edits: | EDIT_*, varint | key, sized | for a put, the value, sized | ... */
enum { EDIT_DELETE, EDIT_PUT };

void edits_put(struct buffer *edits, struct key key, struct bytes value)
{
	buffer_put_varint(edits, EDIT_PUT);
	buffer_put_sized(edits, key_bytes(&key));
	buffer_put_sized(edits, value);
}

void edits_delete(struct buffer *edits, struct bytes key)
{
	buffer_put_varint(edits, EDIT_DELETE);
	buffer_put_sized(edits, key);
}

static void apply_edits(struct txn *txn, struct bytes edits)
{
	uint64_t type;
	struct bytes bytes;
	struct key key;
	while (bytes_take_varint(&edits, &type) && bytes_take_sized(&edits, &bytes)) {
		key.size = MIN(bytes_size(bytes), sizeof(key.data));
		memcpy(key.data, bytes.at, key.size);
		if (type == EDIT_DELETE)
			txn_delete(txn, key);
		else if (bytes_take_sized(&edits, &bytes))
			txn_put(txn, key, bytes);
	}
}

static struct outcome *outcome_for(struct commit *commit, struct channel *channel)
{
	for (size_t i = 0; i < commit->n_outcomes; i++)
		if (commit->outcomes[i].channel == channel)
			return &commit->outcomes[i];
	struct outcome *outcome = ARRAY_PUSH(commit->outcomes, commit->n_outcomes);
	outcome->channel = channel;
	return outcome;
}

void commit_apply(struct commit *commit, const struct job *job)
{
	struct txn *txn = &commit->txn;
	if (commit->n_outcomes == 0)
		txn_begin(txn, commit->store->environment, true, &commit->error);
	struct outcome *outcome = outcome_for(commit, job->channel);
	uint32_t session = job->channel->session->id;
	int64_t before = txn->growth;
	txn->splits = job->splits;
	outcome->n_jobs++;
	if (job->batch)
		write_batch(&commit->lanes, txn, session,
		            session_describe(job->channel->session).horizon, job->batch);
	if (job->batch && job->batch->drains) {
		outcome->drained = true;
		outcome->progress = job->batch->progress;
	}
	apply_edits(txn, buffer_bytes(&job->edits));
	if (job->erases)
		outcome->erased = txn_delete_some(txn, session_prefix(session));
	outcome->growth += txn->growth - before;
}

/* Adds in all that the transaction does for the session. */
static void update_record(const struct commit *commit, const struct session *session,
                          struct session_record *record)
{
	for (const struct outcome *outcome = commit->outcomes;
	     outcome < commit->outcomes + commit->n_outcomes; outcome++) {
		if (outcome->channel->session != session)
			continue;
		record->stored_bytes += outcome->growth;
		if (outcome->drained) {
			record->packets = outcome->progress.packets;
			record->input_bytes = outcome->progress.input_bytes;
			record->losses = outcome->progress.losses;
			record->source_offset = outcome->progress.source_offset;
			record->source_fingerprint = outcome->progress.source_fingerprint;
			record->cpus_reported_until = outcome->progress.cpus_reported_until;
		}
	}
}

static bool is_first_of_its_session(const struct commit *commit, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (commit->outcomes[i].channel->session ==
		    commit->outcomes[index].channel->session)
			return false;
	return true;
}

static void write_catalog(struct commit *commit)
{
	struct buffer packed = { 0 };
	for (size_t i = 0; i < commit->n_outcomes; i++) {
		struct session *session = commit->outcomes[i].channel->session;
		struct key key = key_with(record_key(CATALOG, RECORD_SESSION), session->id, 4);
		/* A source may have its last word on a session that has just been removed. */
		if (commit->outcomes[i].erased || session->is_erased) {
			txn_delete(&commit->txn, key);
			txn_delete(&commit->txn, memo_key(MEMO_MARKS, session->id));
			txn_delete(&commit->txn, memo_key(MEMO_SHIPPED, session->id));
		} else if (session->id != CATALOG && is_first_of_its_session(commit, i)) {
			struct session_record record = session_describe(session);
			update_record(commit, session, &record);
			packed.size = 0;
			row_pack(&session_record_shape, &record, &packed);
			txn_put(&commit->txn, key, buffer_bytes(&packed));
		}
	}
	buffer_done(&packed);
	pthread_mutex_lock(&commit->store->lock);
	uint32_t last_id = commit->store->last_id;
	pthread_mutex_unlock(&commit->store->lock);
	txn_put(&commit->txn, record_key(CATALOG, RECORD_LAST_ID),
	        bytes_of(&last_id, sizeof(last_id)));
}

static void publish(struct commit *commit, int64_t began_at)
{
	struct store *store = commit->store;
	pthread_mutex_lock(&store->lock);
	store->meters.commits++;
	store->meters.commit_ns += monotonic_ns() - began_at;
	for (size_t i = 0; i < commit->n_outcomes; i++) {
		const struct outcome *outcome = &commit->outcomes[i];
		struct session *session = outcome->channel->session;
		if (is_first_of_its_session(commit, i))
			update_record(commit, session, &session->record);
		if (outcome->erased)
			session->is_erased = true;
		if (outcome->drained && outcome->progress.settled_ts > 0) {
			session->sweep_until = outcome->progress.settled_ts;
			pthread_cond_signal(&store->sweep_wanted);
		}
	}
	if (store->limits.max_size)
		pthread_cond_signal(&store->retention_wanted);
	pthread_mutex_unlock(&store->lock);
}

int commit_finish(struct commit *commit)
{
	int64_t began_at = monotonic_ns();
	write_catalog(commit);
	if (txn_commit(&commit->txn) == 0)
		publish(commit, began_at);
	return commit->error.code;
}

void commit_reset(struct commit *commit)
{
	commit->error.code = 0;
	commit->n_outcomes = 0;
	commit->txn.written = 0;
}

void commit_done(struct commit *commit)
{
	lane_writer_done(&commit->lanes);
	free(commit->outcomes);
}
