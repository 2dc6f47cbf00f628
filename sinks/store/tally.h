/* What reports read instead of rows. Time spent in a window is what its facts tallied, less the
 * part before it of what was under way at its start, plus the part so far of what is under way at
 * its end: tallies give the first, and moments the other two. */
#pragma once

#include "sinks/store/reader.h"
#include "sinks/store/segment.h"

struct tally_request {
	enum view_id view;
	int64_t since, limit; /* the facts with since <= ts < limit */
	unsigned wanted;      /* a bit for each tally */
	/* Unless NULL, every segment is folded again with this as the fold's focus. */
	const void *focus;
	/* Called for each stretch of facts in turn. Rows and texts last as long as the call. */
	void (*visit)(void *context, const struct buffer tallies[MAX_TALLIES]);
	void *context;
};

void reader_tally(struct reader *reader, const struct tally_request *request);

/* One tally of one segment, for a report that picks its own way through them. Zero it to start. */
struct stored_tally {
	struct buffer tallies[MAX_TALLIES];
	struct pool pool;
};

/* Replaces what it held. It has no rows if the reader fails. */
const struct buffer *stored_tally_load(struct stored_tally *self, struct reader *reader,
                                       enum view_id view, int64_t segment, size_t tally);
void stored_tally_done(struct stored_tally *self);

/* NOLINTBEGIN(bugprone-macro-parentheses): `row` is being declared */
#define TALLY_FOREACH(tag, row, tally)                                                 \
	for (const struct tag *row = (const void *)(tally)->data,                      \
	                      *end_ = row ? row + (tally)->size / sizeof(*row) : NULL; \
	     row != end_; row++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A view as it was after every fact before some time. If the reader fails, its ledgers are empty.
 */
struct moment {
	struct stored_fold stored;
	struct reader *reader;
	int64_t segment;
	bool has_moved_on;
	struct map amendments, pages_read;
};

/* Returns its fold, for reading the ledgers. The moment must not be moved. */
struct fold *moment_open(struct moment *moment, struct reader *reader, enum view_id view,
                         int64_t ts, const void *focus);
void moment_close(struct moment *moment);

/* Visits each entry of a ledger, those that have spilled too, in no order. */
void moment_visit(struct moment *moment, size_t ledger,
                  void (*visit)(void *context, const void *entry), void *context);
/* Likewise, but it may leave out those that have not changed since before `ts`. */
void moment_visit_since(struct moment *moment, size_t ledger, int64_t ts,
                        void (*visit)(void *context, const void *entry), void *context);

/* What later facts made of a number in a row that exists by then, or `otherwise` if they left it
 * alone. The fold moves on to find that out, so copy what is needed from its ledgers first. */
union cell moment_outcome(struct moment *moment, enum table_id table, int64_t row, size_t column,
                          union cell otherwise);
