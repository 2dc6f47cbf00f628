#include "daemon/sources/recorder.h"

#include <errno.h>

#include "sinks/store/sweeper.h"

/* Buffered facts share one budget, of which a lone source needs only part. */
#define SHARED_BUDGET (80 * MIB)
#define MOST_BUDGET (20 * MIB)
#define LEAST_BETWEEN_DRAINS (8 * MIB)
#define MOST_BETWEEN_DRAINS (24 * MIB)
/* Data expires a drain at a time. */
#define LEAST_DRAINS_PER_CAP 32

/* The session goes live under the lock, so that whoever finds it live finds its source too. */
static void begin_session(struct recorder *recorder, struct session_record record, bool may_rename,
                          struct session *resumed)
{
	struct sources *sources = recorder->sources;
	const struct source_request *request = recorder->request;
	record.trace_index = recorder->trace_index;
	pthread_mutex_lock(&sources->lock);
	struct session *session = resumed ? session_retain(resumed)
	                                  : store_create_session(sources->store, &record,
	                                                         may_rename, recorder->error);
	recorder->entry->status.session = session;
	pthread_mutex_unlock(&sources->lock);
	recorder->channel = (struct channel){ .session = session,
		                              .claim = CLAIM_SOURCE,
		                              .must_end = { request->cancelled,
		                                            &sources->daemon_is_stopping } };
	if (!session)
		return;
	arrivals_init(&recorder->arrivals, session);
	*ARRAY_PUSH(recorder->result->sessions, recorder->result->n_sessions) = session;
	if (resumed)
		session_reopen(&(struct channel){ .session = session }, recorder->error);
	if (request->on_session)
		request->on_session(request->context, session);
}

static void end_session(struct recorder *recorder)
{
	struct session *session = recorder->channel.session;
	struct error *error = recorder->error;
	channel_sync(&recorder->channel, error);
	enum session_state state = error->code == 0            ? SESSION_COMPLETE
	                           : error->code == -ECANCELED ? SESSION_INTERRUPTED
	                                                       : SESSION_FAILED;
	/* The source's own channel may have failed. */
	struct channel ending = { .session = session };
	session_set_state(&ending, state);
	pthread_mutex_lock(&recorder->sources->lock);
	recorder->entry->status.session = NULL;
	pthread_cond_broadcast(&recorder->sources->changed);
	pthread_mutex_unlock(&recorder->sources->lock);
	/* What this leaves undone, the first query does. */
	struct error sweep_error = { 0 };
	struct snapshot snapshot = { 0 };
	const atomic_bool *cancelled = state == SESSION_COMPLETE
	                                       ? &recorder->sources->daemon_is_stopping
	                                       : recorder->request->cancelled;
	if (open_swept_snapshot(session, &snapshot, cancelled, &sweep_error) < 0 &&
	    sweep_error.code != -ECANCELED && !session->is_removed)
		error_set(error, sweep_error.code, "%s", sweep_error.message);
	snapshot_close(&snapshot);
	channel_sync(&ending, error);
}

static void store_batch(struct sink *sink, struct batch *batch)
{
	struct recorder *recorder = CONTAINER_OF(sink, struct recorder, sink);
	if (recorder_is_catching_up(recorder) || recorder->channel.session->is_removed) {
		batch_free(batch);
		return;
	}
	if (batch->drains) {
		raw_flush(&recorder->raw, &recorder->channel);
		batch->progress.source_offset = recorder->fed;
		if (recorder->request->session.source_key)
			batch->progress.source_fingerprint =
				file_fingerprint(recorder->request->input, recorder->fed);
	}
	arrivals_note(&recorder->arrivals, &recorder->channel, batch);
	channel_write_batch(&recorder->channel, batch);
}

static void next_trace(struct sink *sink)
{
	struct recorder *recorder = CONTAINER_OF(sink, struct recorder, sink);
	if (recorder->trace_index++ < recorder->resume_trace_index)
		return;
	end_session(recorder);
	begin_session(recorder, recorder->request->session, true, NULL);
}

/* Drains come closer together at the start, to get the sweeper going, and towards the end of a
 * file, to leave it little to do afterwards. */
static struct allowance allowance(struct sink *sink)
{
	const struct recorder *recorder = CONTAINER_OF(sink, struct recorder, sink);
	int64_t total = recorder->entry->status.total_bytes;
	int64_t limit =
		total == NULL_INT ? (int64_t)MOST_BETWEEN_DRAINS / 2 : (total - recorder->fed) / 3;
	size_t input = (size_t)MAX(MIN(limit, recorder->fed), 0);
	input = MIN(MAX(input, LEAST_BETWEEN_DRAINS), MOST_BETWEEN_DRAINS);
	size_t cap = (size_t)recorder->sources->store->limits.max_size;
	return (struct allowance){ MIN(SHARED_BUDGET / recorder->sources->count, MOST_BUDGET),
		                   cap ? MIN(input, cap / LEAST_DRAINS_PER_CAP) : input };
}

int recorder_start(struct recorder *recorder)
{
	const struct source_request *request = recorder->request;
	recorder->sink = (struct sink){ store_batch, next_trace, allowance };
	if (request->resumed) {
		struct session_record record = session_describe(request->resumed);
		recorder->resume_offset = record.source_offset;
		recorder->resume_trace_index = record.trace_index;
	}
	begin_session(recorder, request->session, request->may_rename, request->resumed);
	return recorder->channel.session ? 0 : recorder->error->code;
}

void recorder_finish(struct recorder *recorder)
{
	end_session(recorder);
	raw_writer_done(&recorder->raw);
	arrivals_done(&recorder->arrivals);
}
