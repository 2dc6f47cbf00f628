/* One tally of one segment, for a report that picks its own way through them. */
#pragma once

#include "sinks/store/tally.h"

/* Zero it to start. */
struct stored_tally {
	struct buffer rows;
	struct pool pool;
};

/* Replaces what it held. It has no rows if the reader fails. */
const struct buffer *stored_tally_load(struct stored_tally *self, struct reader *reader,
                                       enum view_id view, int64_t segment, size_t tally);
void stored_tally_done(struct stored_tally *self);
