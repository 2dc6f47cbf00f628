#include "sinks/store/writer.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "pipeline/base/time.h"
#include "sinks/store/lane_writer.h"
#include "sinks/store/store.h"

#define MAX_QUEUED (12 * MIB)
/* LMDB holds a transaction's pages in memory. */
#define MAX_UNCOMMITTED (8 * MIB)
#define ERASED_PER_COMMIT 16384

enum { EDIT_DELETE, EDIT_PUT };

struct job {
	STAILQ_ENTRY(job) link;
	struct channel *channel;
	size_t size;
	struct batch *batch;
	struct buffer edits; /* | EDIT_*, varint | key, sized | for a put, the value, sized | ... */
	bool erases;
};

/* What the open transaction does for one channel, to take effect once it commits. */
struct outcome {
	struct channel *channel;
	int64_t growth;
	bool drained;
	struct progress progress;
	bool erased;
};

struct writer {
	struct store *store;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t has_work, has_room, has_committed;
	STAILQ_HEAD(, job) queue;
	size_t queued;
	uint64_t n_submitted, n_committed, commit_wanted; /* jobs are numbered from 1 */
	bool is_stopping;

	atomic_llong busy_since; /* or 0 */

	/* The thread's own. */
	uint64_t n_applied;
	struct txn txn;
	struct error error;
	struct outcome *outcomes;
	size_t n_outcomes;
	struct lane_writer lanes;
};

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

static struct outcome *outcome_for(struct writer *writer, struct channel *channel)
{
	for (size_t i = 0; i < writer->n_outcomes; i++)
		if (writer->outcomes[i].channel == channel)
			return &writer->outcomes[i];
	struct outcome *outcome = ARRAY_PUSH(writer->outcomes, writer->n_outcomes);
	outcome->channel = channel;
	return outcome;
}

static void apply(struct writer *writer, const struct job *job)
{
	struct txn *txn = &writer->txn;
	if (writer->n_outcomes == 0)
		txn_begin(txn, writer->store->environment, true, &writer->error);
	struct outcome *outcome = outcome_for(writer, job->channel);
	uint32_t session = job->channel->session->id;
	int64_t before = txn->growth;
	if (job->batch)
		write_batch(&writer->lanes, txn, session, job->batch);
	if (job->batch && job->batch->drains) {
		outcome->drained = true;
		outcome->progress = job->batch->progress;
	}
	apply_edits(txn, buffer_bytes(&job->edits));
	if (job->erases)
		outcome->erased = txn_delete_prefix(txn, session_prefix(session),
		                                    ERASED_PER_COMMIT) < ERASED_PER_COMMIT;
	outcome->growth += txn->growth - before;
}

/* Adds in all that the transaction does for the session. */
static void update_record(const struct writer *writer, const struct session *session,
                          struct session_record *record)
{
	for (const struct outcome *outcome = writer->outcomes;
	     outcome < writer->outcomes + writer->n_outcomes; outcome++) {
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

static bool is_first_of_its_session(const struct writer *writer, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (writer->outcomes[i].channel->session ==
		    writer->outcomes[index].channel->session)
			return false;
	return true;
}

static void write_catalog(struct writer *writer)
{
	struct buffer packed = { 0 };
	for (size_t i = 0; i < writer->n_outcomes; i++) {
		struct session *session = writer->outcomes[i].channel->session;
		struct key key = key_with(record_key(CATALOG, RECORD_SESSION), session->id, 4);
		/* A source may have its last word on a session that has just been removed. */
		if (writer->outcomes[i].erased || session->is_erased) {
			txn_delete(&writer->txn, key);
		} else if (session->id != CATALOG && is_first_of_its_session(writer, i)) {
			struct session_record record = session_describe(session);
			update_record(writer, session, &record);
			packed.size = 0;
			row_pack(&session_record_shape, &record, &packed);
			txn_put(&writer->txn, key, buffer_bytes(&packed));
		}
	}
	buffer_done(&packed);
}

static void publish(struct writer *writer)
{
	struct store *store = writer->store;
	pthread_mutex_lock(&store->lock);
	store->meters.commits++;
	store->meters.commit_ns += monotonic_ns() - writer->busy_since;
	for (size_t i = 0; i < writer->n_outcomes; i++) {
		const struct outcome *outcome = &writer->outcomes[i];
		struct session *session = outcome->channel->session;
		if (is_first_of_its_session(writer, i))
			update_record(writer, session, &session->record);
		if (outcome->erased)
			session->is_erased = true;
		if (outcome->drained && outcome->progress.settled_ts > 0) {
			session->sweep_until = outcome->progress.settled_ts;
			pthread_cond_signal(&store->sweep_wanted);
		}
	}
	pthread_mutex_unlock(&store->lock);
}

/* Called, and returns, with the lock held. */
static void commit(struct writer *writer)
{
	pthread_mutex_unlock(&writer->lock);
	writer->busy_since = monotonic_ns();
	write_catalog(writer);
	if (writer->n_outcomes > 0 && txn_commit(&writer->txn) == 0)
		publish(writer);
	writer->busy_since = 0;
	pthread_mutex_lock(&writer->lock);
	for (size_t i = 0; writer->error.code < 0 && i < writer->n_outcomes; i++)
		writer->outcomes[i].channel->error = writer->error;
	writer->error.code = 0;
	writer->n_outcomes = 0;
	writer->txn.written = 0;
	writer->n_committed = writer->n_applied;
	pthread_cond_broadcast(&writer->has_committed);
}

/* Likewise. */
static void run_job(struct writer *writer, struct job *job)
{
	STAILQ_REMOVE_HEAD(&writer->queue, link);
	bool is_dropped = job->channel->error.code < 0;
	pthread_mutex_unlock(&writer->lock);
	writer->busy_since = monotonic_ns();
	if (!is_dropped)
		apply(writer, job);
	writer->busy_since = 0;
	batch_free(job->batch);
	buffer_done(&job->edits);
	pthread_mutex_lock(&writer->lock);
	writer->n_applied++;
	writer->queued -= job->size;
	/* Waking a source for each job would trade the core back and forth. */
	if (writer->queued < MAX_QUEUED / 2)
		pthread_cond_broadcast(&writer->has_room);
	free(job);
}

static void *run(void *argument)
{
	struct writer *writer = argument;
	pthread_setname_np(pthread_self(), "writer");
	pthread_mutex_lock(&writer->lock);
	/* Each round ends at the job that was last when it began, so that no request waits on later
	 * ones. */
	for (uint64_t round_end = 0;;) {
		if (round_end <= writer->n_committed && writer->commit_wanted > writer->n_committed)
			round_end = writer->commit_wanted;
		bool is_due = round_end > writer->n_committed && writer->n_applied >= round_end;
		if (is_due || writer->txn.written > MAX_UNCOMMITTED || writer->error.code < 0)
			commit(writer);
		else if (!STAILQ_EMPTY(&writer->queue))
			run_job(writer, STAILQ_FIRST(&writer->queue));
		else if (!writer->is_stopping)
			pthread_cond_wait(&writer->has_work, &writer->lock);
		else
			break;
	}
	commit(writer);
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

struct writer *writer_start(struct store *store)
{
	struct writer *writer = xcalloc(1, sizeof(*writer));
	writer->store = store;
	STAILQ_INIT(&writer->queue);
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->has_work, NULL);
	pthread_cond_init(&writer->has_room, NULL);
	pthread_cond_init(&writer->has_committed, NULL);
	or_die(pthread_create(&writer->thread, NULL, run, writer) == 0 ? writer : NULL);
	return writer;
}

void writer_stop(struct writer *writer)
{
	if (!writer)
		return;
	pthread_mutex_lock(&writer->lock);
	writer->is_stopping = true;
	pthread_cond_signal(&writer->has_work);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	lane_writer_done(&writer->lanes);
	free(writer->outcomes);
	free(writer);
}

int64_t writer_busy_ns(struct writer *writer)
{
	int64_t since = writer->busy_since;
	return since ? monotonic_ns() - since : 0;
}

static struct writer *lock_writer(const struct channel *channel)
{
	struct writer *writer = channel->session->store->writer;
	pthread_mutex_lock(&writer->lock);
	return writer;
}

static void submit(struct channel *channel, struct job job)
{
	struct job *queued = xmalloc(sizeof(*queued));
	*queued = job;
	queued->channel = channel;
	struct writer *writer = lock_writer(channel);
	/* A sweep's edits are small beside facts, and a query may be waiting for them. */
	while (writer->queued > (job.batch ? MAX_QUEUED : 2 * MAX_QUEUED))
		pthread_cond_wait(&writer->has_room, &writer->lock);
	STAILQ_INSERT_TAIL(&writer->queue, queued, link);
	writer->queued += job.size;
	channel->last_job = ++writer->n_submitted;
	pthread_cond_signal(&writer->has_work);
	pthread_mutex_unlock(&writer->lock);
}

static void channel_commit_soon(struct channel *channel)
{
	struct writer *writer = lock_writer(channel);
	if (channel->last_job > writer->commit_wanted) {
		writer->commit_wanted = channel->last_job;
		pthread_cond_signal(&writer->has_work);
	}
	pthread_mutex_unlock(&writer->lock);
}

void channel_write_batch(struct channel *channel, struct batch *batch)
{
	bool drains = batch->drains;
	submit(channel, (struct job){ .batch = batch, .size = batch->size });
	if (drains)
		channel_commit_soon(channel);
}

void channel_write_edits(struct channel *channel, struct buffer *edits)
{
	submit(channel, (struct job){ .edits = *edits, .size = edits->capacity });
	*edits = (struct buffer){ 0 };
}

void channel_erase_some(struct channel *channel)
{
	submit(channel, (struct job){ .erases = true });
}

int channel_sync(struct channel *channel, struct error *error)
{
	channel_commit_soon(channel);
	struct writer *writer = lock_writer(channel);
	while (writer->n_committed < channel->last_job)
		pthread_cond_wait(&writer->has_committed, &writer->lock);
	pthread_mutex_unlock(&writer->lock);
	return channel_check(channel, error);
}

int channel_check(struct channel *channel, struct error *error)
{
	struct writer *writer = lock_writer(channel);
	int r = channel->error.code < 0
	                ? error_set(error, channel->error.code, "%s", channel->error.message)
	                : 0;
	pthread_mutex_unlock(&writer->lock);
	return r;
}
