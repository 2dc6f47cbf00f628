/* Finds the segments that hold the render stages of some stretch of time. */
#include "daemon/reports/gpu.h"

bool session_has_facts(const struct reader *reader, enum fact_kind kind)
{
	size_t count;
	const struct lane_info *lanes = reader_lanes(reader, &count);
	for (size_t i = 0; i < count; i++)
		if (lane_kind(lanes[i].lane) == kind)
			return true;
	return false;
}

struct page_range stage_segments(struct reader *reader, int64_t from, int64_t to)
{
	struct page_range range = reader_segments(reader, VIEW_GPU, 0, to);
	for (int64_t high = range.end; range.first < high;) {
		int64_t middle = range.first + (high - range.first) / 2;
		if (reader_segment(reader, VIEW_GPU, middle)->totals.last_ts < from)
			range.first = middle + 1;
		else
			high = middle;
	}
	return range;
}

bool find_carried_page(struct reader *reader, int64_t *index)
{
	*index = reader_segments(reader, VIEW_GPU, 0, INT64_MAX).first - 1;
	return reader_horizon(reader) > 0;
}

struct stage_outline stage_outline_of(struct reader *reader, int64_t segment)
{
	struct stored_tally tally = { 0 };
	struct stage_outline outline = { .reach = -1 };
	struct bytes rows = buffer_bytes(
		stored_tally_load(&tally, reader, VIEW_GPU, segment, TALLY_STAGE_OUTLINE));
	bytes_take_copy(&rows, &outline, sizeof(outline));
	stored_tally_done(&tally);
	return outline;
}
