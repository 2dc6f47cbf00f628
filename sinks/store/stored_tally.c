#include "sinks/store/stored_tally.h"

const struct buffer *stored_tally_load(struct stored_tally *self, struct reader *reader,
                                       enum view_id view, int64_t segment, size_t tally)
{
	struct snapshot *snapshot = reader_snapshot(reader);
	self->rows.size = 0;
	pool_done(&self->pool);
	if (!snapshot)
		return &self->rows;
	struct bytes packed;
	struct bytes blocks;
	bool sound =
		txn_get(&snapshot->derived,
	                segment_key(snapshot->session, RECORD_TALLIES, view, segment), &packed);
	for (size_t i = 0; sound && i <= tally; i++)
		sound = bytes_take_sized(&packed, &blocks);
	if (!sound || !rows_unpack(&snapshot->packer, views[view]->tallies[tally], blocks,
	                           &self->rows, &self->pool)) {
		txn_damaged(&snapshot->derived, "a tally");
		self->rows.size = 0;
	}
	return &self->rows;
}

void stored_tally_done(struct stored_tally *self)
{
	buffer_done(&self->rows);
	pool_done(&self->pool);
}
