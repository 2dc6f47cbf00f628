#include "sinks/store/writer.h"

#include <errno.h>
#include <stdlib.h>

#include "pipeline/base/time.h"
#include "sinks/store/commit.h"
#include "sinks/store/store.h"

#define MAX_QUEUED (8 * MIB)
/* LMDB holds a transaction's pages in memory. */
#define MAX_UNCOMMITTED (8 * MIB)
#define MAX_KEPT (8 * MIB)
#define LEAST_WORTH_RESUMING ((int64_t)(256 * KIB))
#define LOOK_INTERVAL_NS (50 * NS_PER_MS)
#define RETRY_INTERVAL_NS NS_PER_SECOND

struct writer {
	struct store *store;
	pthread_t thread;
	atomic_llong busy_since; /* or 0 */

	pthread_mutex_t lock;
	pthread_cond_t has_work, has_room, has_committed;
	struct job_list queue;
	struct job_list waiting;             /* for room */
	size_t queued, n_waiting_bytes;      /* in bytes: of both lists, and of the second */
	uint64_t n_submitted, commit_wanted; /* jobs are numbered from 1 */
	bool is_stopping;

	/* The thread's own. */
	struct commit commit;
	struct room room;
	/* Unless the commit is sure to find room, its jobs are kept, to be done again. */
	struct job_list kept;
	size_t n_kept_bytes;
	enum claim weakest_claim; /* among them */
	bool must_commit;
	bool has_given_back; /* spare room, since the last commit */
	struct pause {
		bool is_on;
		int64_t needed;       /* the room that the sources wait for */
		int64_t needed_first; /* likewise until retry_at, if that much was not enough */
		int64_t retry_at, look_at;
	} pause;
};

static void free_job(struct job *job)
{
	batch_free(job->batch);
	buffer_done(&job->edits);
	free(job);
}

static enum claim claim_of(const struct channel *channel)
{
	bool must_end = channel->claim == CLAIM_SOURCE &&
	                (*channel->must_end[0] || *channel->must_end[1] ||
	                 channel->session->is_stopping || channel->session->is_removed);
	return must_end ? CLAIM_LAST_WORDS : channel->claim;
}

/* The functions from here to run() are called, and return, with the lock held. */

/* Puts what was kept and what waits back at the head of the queue. */
static void requeue(struct writer *writer)
{
	const struct job *job;
	STAILQ_FOREACH(job, &writer->waiting, link)
	job->channel->n_waiting--;
	writer->queued += writer->n_kept_bytes;
	writer->n_kept_bytes = writer->n_waiting_bytes = 0;
	STAILQ_CONCAT(&writer->kept, &writer->waiting);
	STAILQ_CONCAT(&writer->kept, &writer->queue);
	STAILQ_CONCAT(&writer->queue, &writer->kept);
	writer->commit_wanted = writer->n_submitted;
}

/* After a commit found no room. Returns false if its jobs have to fail. */
static bool try_again(struct writer *writer, int64_t size)
{
	struct job *job = STAILQ_FIRST(&writer->kept);
	if (writer->weakest_claim == CLAIM_SOURCE) {
		/* Free pages can be too scattered for a block, and a disk can break its promise. */
		int64_t room = room_for(&writer->room, CLAIM_SOURCE);
		int64_t needed = MAX(size, LEAST_WORTH_RESUMING);
		writer->pause =
			(struct pause){ .is_on = true,
			                .needed = needed,
			                .needed_first = room < size ? needed : room + needed,
			                .retry_at = monotonic_ns() + RETRY_INTERVAL_NS };
	} else if (job && !job->splits) {
		/* These cannot wait for retention, which is one of them. */
		STAILQ_FOREACH(job, &writer->kept, link)
		job->splits = true;
	} else if (job && STAILQ_NEXT(job, link)) {
		STAILQ_FOREACH(job, &writer->kept, link)
		job->goes_alone = true;
	} else {
		return false;
	}
	requeue(writer);
	return true;
}

static void settle(struct writer *writer)
{
	const struct commit *commit = &writer->commit;
	for (size_t i = 0; i < commit->n_outcomes; i++) {
		struct channel *channel = commit->outcomes[i].channel;
		if (commit->error.code < 0)
			channel->error = commit->error;
		else if (channel->claim == CLAIM_SOURCE && !writer->pause.is_on)
			store_set_shortage(writer->store, SHORT_OF_NOTHING);
		channel->n_pending -= commit->outcomes[i].n_jobs;
	}
	pthread_cond_broadcast(&writer->has_committed);
	pthread_mutex_unlock(&writer->lock);
	for (struct job *job; (job = STAILQ_FIRST(&writer->kept)); free_job(job))
		STAILQ_REMOVE_HEAD(&writer->kept, link);
	pthread_mutex_lock(&writer->lock);
	writer->n_kept_bytes = 0;
}

static void commit(struct writer *writer)
{
	struct commit *commit = &writer->commit;
	writer->must_commit = false;
	if (commit->n_outcomes == 0)
		return;
	pthread_mutex_unlock(&writer->lock);
	writer->busy_since = monotonic_ns();
	int64_t size = (int64_t)commit->txn.written;
	if (size > room_for(&writer->room, writer->weakest_claim))
		error_set(&commit->error, -ENOSPC, "%s; make room with `gtracectl rm`",
		          writer->room.fresh.is_capped ? "the store has reached --max-size"
		                                       : "the store's disk is full");
	int r = commit_finish(commit);
	writer->busy_since = 0;
	pthread_mutex_lock(&writer->lock);
	if (r != -ENOSPC || !try_again(writer, size))
		settle(writer);
	commit_reset(commit);
	writer->weakest_claim = CLAIM_UPKEEP;
	writer->has_given_back = false;
	room_forget(&writer->room);
}

static struct job *dequeue(struct writer *writer)
{
	struct job *job = STAILQ_FIRST(&writer->queue);
	STAILQ_REMOVE_HEAD(&writer->queue, link);
	return job;
}

static void release_queue_space(struct writer *writer, size_t size)
{
	writer->queued -= size;
	/* Waking a source for each job would trade the core back and forth. */
	if (writer->queued - writer->n_waiting_bytes < MAX_QUEUED / 2)
		pthread_cond_broadcast(&writer->has_room);
}

static void apply(struct writer *writer, struct job *job, enum claim claim, bool keeps)
{
	size_t size = job->size;
	writer->must_commit = job->goes_alone;
	pthread_mutex_unlock(&writer->lock);
	writer->busy_since = monotonic_ns();
	commit_apply(&writer->commit, job);
	size_t written = writer->commit.txn.written;
	if (keeps) {
		STAILQ_INSERT_TAIL(&writer->kept, job, link);
		writer->n_kept_bytes += size;
		writer->weakest_claim = MAX(writer->weakest_claim, claim);
		writer->must_commit |=
			writer->n_kept_bytes > MAX_KEPT ||
			(int64_t)written > room_for(&writer->room, writer->weakest_claim) / 4;
	} else {
		free_job(job);
	}
	writer->must_commit |= written > MAX_UNCOMMITTED || writer->commit.error.code < 0;
	writer->busy_since = 0;
	pthread_mutex_lock(&writer->lock);
	release_queue_space(writer, size);
}

static void run_next_job(struct writer *writer)
{
	struct job *job = STAILQ_FIRST(&writer->queue);
	struct channel *channel = job->channel;
	enum claim claim = claim_of(channel);
	if (channel->n_waiting > 0 || (claim == CLAIM_SOURCE && writer->pause.is_on)) {
		dequeue(writer);
		STAILQ_INSERT_TAIL(&writer->waiting, job, link);
		channel->n_waiting++;
		writer->n_waiting_bytes += job->size;
		release_queue_space(writer, 0);
		return;
	}
	/* A source may have its last word on a session that is being removed. */
	if (channel->error.code < 0 ||
	    (claim == CLAIM_LAST_WORDS && channel->session->is_removed)) {
		channel->n_pending--;
		pthread_cond_broadcast(&writer->has_committed);
		release_queue_space(writer, job->size);
		free_job(dequeue(writer));
		return;
	}
	pthread_mutex_unlock(&writer->lock);
	size_t at_most = writer->commit.txn.written + job->size + MAX_UNCOMMITTED / 2;
	bool was_keeping = !STAILQ_EMPTY(&writer->kept);
	bool keeps = !room_is_plentiful(&writer->room, (int64_t)at_most) || was_keeping;
	pthread_mutex_lock(&writer->lock);
	if (writer->commit.n_outcomes > 0 && (keeps != was_keeping || job->goes_alone))
		commit(writer);
	else
		apply(writer, dequeue(writer), claim, keeps);
}

/* What a commit frees cannot be used by the next, so that one may have to be made for its own sake.
 */
static void nudge(struct writer *writer)
{
	struct channel channel = { .session = &writer->store->catalog };
	commit_apply(&writer->commit, &(struct job){ .channel = &channel });
	commit_finish(&writer->commit);
	commit_reset(&writer->commit);
	room_forget(&writer->room);
}

static void look_for_room(struct writer *writer)
{
	struct pause *pause = &writer->pause;
	struct room *room = &writer->room;
	commit(writer);
	pthread_mutex_unlock(&writer->lock);
	int64_t now = monotonic_ns();
	int64_t needed = now < pause->retry_at ? pause->needed_first : pause->needed;
	room_forget(room);
	enum shortage shortage = room_shortage(room, needed);
	if (shortage == SHORT_FOR_READERS &&
	    room_for(room, CLAIM_SOURCE) + room->free.after_a_commit >= needed) {
		nudge(writer);
		shortage = room_shortage(room, needed);
	}
	pause->is_on = shortage != SHORT_OF_NOTHING;
	pause->look_at = now + LOOK_INTERVAL_NS;
	/* A shortage is over only once a source has written, or none wants to. */
	if (pause->is_on)
		store_set_shortage(writer->store, shortage);
	pthread_mutex_lock(&writer->lock);
	requeue(writer);
}

static void wait_for_work(struct writer *writer)
{
	if (writer->pause.is_on) {
		wait_until(&writer->has_work, &writer->lock, writer->pause.look_at);
		return;
	}
	store_set_shortage(writer->store, SHORT_OF_NOTHING);
	if (writer->commit.n_outcomes > 0 || writer->has_given_back) {
		pthread_cond_wait(&writer->has_work, &writer->lock);
		return;
	}
	int64_t deadline = monotonic_ns() + LOOK_INTERVAL_NS;
	wait_until(&writer->has_work, &writer->lock, deadline);
	writer->has_given_back = monotonic_ns() >= deadline;
	if (writer->has_given_back)
		room_give_back(&writer->room);
}

static void *run(void *argument)
{
	struct writer *writer = argument;
	pthread_setname_np(pthread_self(), "writer");
	pthread_mutex_lock(&writer->lock);
	/* Each round ends at the job that was last when it began, so that no request waits on later
	 * ones. */
	for (uint64_t round_end = 0;;) {
		if (!round_end) {
			round_end = writer->commit_wanted;
			writer->commit_wanted = 0;
		}
		const struct job *next = STAILQ_FIRST(&writer->queue);
		bool is_due = round_end && (!next || next->number > round_end);
		if (is_due)
			round_end = 0;
		if (is_due || writer->must_commit)
			commit(writer);
		else if (writer->pause.is_on && monotonic_ns() >= writer->pause.look_at)
			look_for_room(writer);
		else if (next)
			run_next_job(writer);
		else if (writer->is_stopping)
			break;
		else
			wait_for_work(writer);
	}
	pthread_mutex_unlock(&writer->lock);
	return NULL;
}

struct writer *writer_start(struct store *store)
{
	struct writer *writer = xcalloc(1, sizeof(*writer));
	writer->store = writer->commit.store = store;
	writer->room = (struct room){ .environment = store->environment,
		                      .max_size = store->limits.max_size };
	room_forget(&writer->room);
	STAILQ_INIT(&writer->queue);
	STAILQ_INIT(&writer->waiting);
	STAILQ_INIT(&writer->kept);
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
	writer->commit_wanted = writer->n_submitted;
	pthread_cond_signal(&writer->has_work);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	commit_done(&writer->commit);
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

/* Others' edits are small beside facts, and a query may be waiting for them. */
static bool is_queue_full(const struct writer *writer, const struct channel *channel)
{
	return claim_of(channel) == CLAIM_SOURCE
	               ? writer->queued > MAX_QUEUED || channel->n_waiting > 0
	               : writer->queued - writer->n_waiting_bytes > 2 * MAX_QUEUED;
}

static void submit(struct channel *channel, struct job job)
{
	struct job *queued = xmalloc(sizeof(*queued));
	*queued = job;
	queued->channel = channel;
	struct writer *writer = lock_writer(channel);
	while (is_queue_full(writer, channel))
		wait_until(&writer->has_room, &writer->lock, monotonic_ns() + 4 * LOOK_INTERVAL_NS);
	STAILQ_INSERT_TAIL(&writer->queue, queued, link);
	writer->queued += job.size;
	channel->n_pending++;
	channel->last_job = queued->number = ++writer->n_submitted;
	pthread_cond_signal(&writer->has_work);
	pthread_mutex_unlock(&writer->lock);
}

static void channel_commit_soon(struct channel *channel)
{
	struct writer *writer = lock_writer(channel);
	if (channel->n_pending > 0 && channel->last_job > writer->commit_wanted) {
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
	while (channel->n_pending > 0)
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
