/* Finds the rows that touch the window, those that began long before it too. */
#include <stdlib.h>

#include "daemon/reports/timeline.h"
#include "sinks/store/moment.h"

/* How many of the table's rows are earlier than `ts`. */
static int64_t rows_before(struct reader *reader, enum table_id table, enum view_id view,
                           int64_t ts)
{
	struct page_range range = reader_segments(reader, view, ts, INT64_MAX);
	struct page *page =
		range.first < range.end ? reader_load(reader, table, view, range.first) : NULL;
	int64_t count = page ? (int64_t)page_seek(page, ts) : 0;
	page_unpin(page);
	return count + reader_first_row(reader, table, view, range.first);
}

int64_t timeline_count_rows(struct timeline *timeline, enum table_id table, enum view_id view)
{
	const struct report *report = timeline->report;
	return rows_before(report->reader, table, view, report->window.limit) -
	       rows_before(report->reader, table, view, report->window.since);
}

void timeline_visit_rows(struct timeline *timeline, enum table_id table, int64_t from, int64_t to,
                         timeline_visitor *visit, void *context)
{
	struct scan scan = { 0 };
	scan_start(&scan, timeline->report->reader,
	           (struct scan_request){ table, from, to, .filter_column = NO_FILTER });
	for (const void *row; (row = scan_next(&scan));)
		visit(context, row);
	scan_stop(&scan);
}

struct row_number {
	int64_t row;
};
MAP_SHAPE(row_number, 1);

struct carried {
	int column;
	struct map rows;
};

static void note_row(void *context, const void *entry)
{
	struct carried *carried = context;
	int64_t row = ((const union cell *)entry)[carried->column].integer;
	if (row != NO_ROW)
		map_get(&carried->rows, &row);
}

void timeline_visit_under_way(struct timeline *timeline, enum table_id table, enum view_id view,
                              size_t ledger, int64_t ts, timeline_visitor *visit, void *context)
{
	const struct report *report = timeline->report;
	if (reader_count_rows(report->reader, table) == 0)
		return;
	struct moment moment;
	struct fold *fold = moment_open(&moment, report->reader, view, ts);
	struct carried carried = { shape_find(fold_map(fold, ledger)->shape, "row"),
		                   MAP_OF(row_number) };
	moment_visit(&moment, ledger, note_row, &carried);
	moment_close(&moment);

	void **rows = map_sorted(&carried.rows);
	for (size_t i = 0; i < carried.rows.count; i++) {
		size_t index = 0;
		struct page *page = reader_find_number(report->reader, table, view,
		                                       *(int64_t *)rows[i], &index);
		if (page && index < page_seek(page, ts))
			visit(context, page_row(page, index));
		page_unpin(page);
	}
	free(rows);
	map_done(&carried.rows);
}
