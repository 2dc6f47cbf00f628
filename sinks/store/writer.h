/* The one thread that writes to LMDB. Work reaches it in order through a bounded queue, so a full
 * queue pauses whoever is adding to it. It commits when asked to, and when enough has piled up.
 * While the store is full the sources' work waits, and the rest goes past it. */
#pragma once

#include <stdatomic.h>

#include "pipeline/model/batch.h"
#include "sinks/store/room.h"
#include "sinks/store/txn.h"

/* One party's writes to one session. Once a write has failed the later ones are dropped, so what is
 * stored is always a prefix of what was written. Zero it and set the session, and sync it before it
 * goes out of scope. One thread uses it at a time. */
struct channel {
	struct session *session;
	enum claim claim;
	/* For CLAIM_SOURCE. Once either is set, its writes use the reserve or fail rather than
	 * wait. */
	const atomic_bool *must_end[2];

	/* Under the writer's lock. */
	uint64_t last_job;
	size_t n_pending, n_waiting;
	struct error error;
};

struct store;
struct writer *writer_start(struct store *store);
/* Commits what is queued. */
void writer_stop(struct writer *writer);
/* For how long it has been in one job or commit. */
int64_t writer_busy_ns(struct writer *writer);

/* Takes the batch. One that drains the pipeline is committed without being waited for. */
void channel_write_batch(struct channel *channel, struct batch *batch);
/* Takes the edits, which are stored together, and leaves the buffer empty. */
void channel_write_edits(struct channel *channel, struct buffer *edits);
/* Deletes a bounded part of the session, and with the last part sets its is_erased. */
void channel_erase_some(struct channel *channel);

/* Waits until the channel's writes are on disk, or have failed. */
int channel_sync(struct channel *channel, struct error *error);
/* Reports a failure without waiting. */
int channel_check(struct channel *channel, struct error *error);

void edits_put(struct buffer *edits, struct key key, struct bytes value);
void edits_delete(struct buffer *edits, struct bytes key);
