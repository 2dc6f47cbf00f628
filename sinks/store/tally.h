/* Reading the tallies that a sweep stored. */
#pragma once

#include "sinks/store/reader.h"
#include "sinks/store/segment.h"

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
