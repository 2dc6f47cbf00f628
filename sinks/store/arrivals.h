/* When a session's data arrived, which is what retention goes by: a record for each drain. They are
 * kept without limits too, since the daemon may be given one later. */
#pragma once

#include "sinks/store/store.h"

#define NO_FACTS (-1)

struct arrival {
	int64_t at;                   /* Unix nanoseconds */
	int64_t input_from, input_to; /* the session's input_bytes before and after it */
	int64_t source_offset;        /* after it */
	/* Of its facts, roughly, or NO_FACTS. One wild timestamp must not move the horizon, so the
	 * middle is that of the longest chunk, and the end leaves out what is far beyond it. */
	int64_t first_ts, middle_ts, end_ts;
};

/* Gathers the next record. */
struct arrivals {
	struct arrival next;
	size_t longest_chunk;
	int64_t latest_ts;
	struct buffer definitions; /* their keys */
};

void arrivals_init(struct arrivals *arrivals, struct session *session);
/* Call it with each batch, before the channel takes that. */
void arrivals_note(struct arrivals *arrivals, struct channel *channel, const struct batch *batch);
void arrivals_done(struct arrivals *arrivals);

/* When the session's last one came, or 0. */
int64_t arrivals_latest(struct txn *txn, uint32_t session);
/* Steps through a session's, oldest first. Start with a zeroed record. */
bool arrivals_next(struct txn *txn, uint32_t session, struct record *record,
                   struct arrival *arrival);

/* Where a session is to be cut. */
struct cut {
	int64_t ts;
	int64_t input_bytes;   /* the arrivals up to here go */
	int64_t source_offset; /* as do the raw bytes before this */
	bool takes_all;
};

/* To be rid of what arrived up to that time. Returns false if nothing did. */
bool arrivals_find_cut(struct txn *txn, uint32_t session, int64_t arrived_by, struct cut *cut);
