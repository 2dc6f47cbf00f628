/* What reports read instead of rows. Time spent in a window is what its facts tallied, less the
 * part before it of what was under way at its start, plus the part so far of what is under way at
 * its end. A moment opened at the start, and moved to the end, gives all three in one pass. */
#pragma once

#include "sinks/store/tally.h"

/* A view as it was after every fact before some time. If the reader fails, its ledgers are empty.
 */
struct moment {
	struct reader *reader;
	enum view_id view;
	int64_t ts;
	struct stored_fold stored; /* may lag until moment_fold() */
	int64_t first_segment, segment;
	int64_t folded_until; /* it has had the segment's facts before this */
	int64_t step;         /* of moment_outcome(), in facts; -1 at the segment's end */

	struct merge merge;
	struct position merge_at;
	int64_t merge_txn; /* when the transaction that it reads began; 0 if it is not open */
	struct map amendments, pages_read;
};

/* Returns moment_fold(). The moment must stay where it is in memory. */
struct fold *moment_open(struct moment *moment, struct reader *reader, enum view_id view,
                         int64_t ts);
void moment_close(struct moment *moment);

/* For reading the ledgers, until the moment moves. */
struct fold *moment_fold(struct moment *moment);
/* Visits each entry of a ledger, those that have spilled too, in no order. */
void moment_visit(struct moment *moment, size_t ledger,
                  void (*visit)(void *context, const void *entry), void *context);
/* Likewise, but it may leave out those that have not changed since before `ts`. */
void moment_visit_since(struct moment *moment, size_t ledger, int64_t ts,
                        void (*visit)(void *context, const void *entry), void *context);

struct tally_request {
	unsigned wanted; /* a bit for each tally */
	/* Unless NULL, every segment is folded again with this as the fold's focus. */
	const void *focus;
	/* Called for each stretch of facts in turn. Rows and texts last as long as the call. */
	void (*visit)(void *context, const struct buffer tallies[MAX_TALLIES]);
	void *context;
};

/* Moves on to a later time, with the tallies of the facts on the way. */
void moment_move(struct moment *moment, int64_t ts, const struct tally_request *request);

/* What later facts made of a number in a row that existed when the moment opened or last moved, or
 * `otherwise` if they left it alone. The fold goes on to find that out, so copy what is needed from
 * its ledgers first, and do not move the moment again. */
union cell moment_outcome(struct moment *moment, enum table_id table, int64_t row, size_t column,
                          union cell otherwise);
