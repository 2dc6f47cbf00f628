/* Counts the losses in a window from the segments' totals, and replays only those at its ends. */
#include "sinks/store/reader.h"

static int64_t count_page_losses(struct reader *reader, enum view_id view, int64_t index,
                                 int64_t from, int64_t to)
{
	struct page *page = reader_load(reader, TABLE_LOSS, view, index);
	int64_t count = 0;
	for (size_t i = 0; page && i < page->count; i++) {
		const struct loss_row *loss = (const void *)page_row(page, i);
		count += loss->ts <= to && saturating_add(loss->ts, loss->dur) >= from;
	}
	page_unpin(page);
	return count;
}

static int64_t count_view_losses(struct reader *reader, enum view_id view, int64_t from, int64_t to)
{
	struct page_range range = reader_segments(reader, view, from, to);
	int64_t count = reader_segment(reader, view, range.first - 1)->totals.last_loss_end >= from;
	if (range.first < range.end)
		count += count_page_losses(reader, view, range.first, from, to);
	if (range.first + 1 >= range.end)
		return count;
	count += reader_first_row(reader, TABLE_LOSS, view, range.end - 1);
	count -= reader_first_row(reader, TABLE_LOSS, view, range.first + 1);
	return count + count_page_losses(reader, view, range.end - 1, from, to);
}

int64_t reader_count_losses(struct reader *reader, int64_t from, int64_t to)
{
	int64_t count = 0;
	from = MAX(from, reader_horizon(reader));
	for (enum view_id view = 0; view < VIEW_COUNT && from <= to; view++)
		if (reader_view_totals(reader, view)->rows[TABLE_LOSS] > 0)
			count += count_view_losses(reader, view, from, to);
	return count;
}
