/* The writer's open transaction: what its jobs do to the store, and then to the sessions in memory.
 */
#pragma once

#include <sys/queue.h>

#include "sinks/store/lane_writer.h"
#include "sinks/store/writer.h"

struct job {
	STAILQ_ENTRY(job) link;
	uint64_t number;
	struct channel *channel;
	size_t size;
	struct batch *batch;
	struct buffer edits;
	bool erases;
	bool splits;     /* its values, having failed for lack of room */
	bool goes_alone; /* it was in a commit that failed, perhaps for another's sake */
};

STAILQ_HEAD(job_list, job);

/* What it does for one channel. */
struct outcome {
	struct channel *channel;
	size_t n_jobs;
	int64_t growth;
	bool drained;
	struct progress progress;
	bool erased;
};

/* Set the store; the rest starts zeroed. */
struct commit {
	struct store *store;
	struct txn txn;
	struct error error;
	struct outcome *outcomes;
	size_t n_outcomes;
	struct lane_writer lanes;
};

/* A job can be applied again if the commit fails. */
void commit_apply(struct commit *commit, const struct job *job);
/* The outcomes and the error stay until commit_reset(). */
int commit_finish(struct commit *commit);
void commit_reset(struct commit *commit);
void commit_done(struct commit *commit);
