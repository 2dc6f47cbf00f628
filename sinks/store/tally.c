#include "sinks/store/tally.h"

const struct buffer *stored_tally_load(struct stored_tally *self, struct reader *reader,
                                       enum view_id view, int64_t segment, size_t tally)
{
	pool_done(&self->pool);
	load_tallies(reader_own_snapshot(reader), view, segment, 1U << tally, self->tallies,
	             &self->pool);
	return &self->tallies[tally];
}

void stored_tally_done(struct stored_tally *self)
{
	for (size_t i = 0; i < MAX_TALLIES; i++)
		buffer_done(&self->tallies[i]);
	pool_done(&self->pool);
}
