/* Walks the rows of one table, through a reader's pages. */
#pragma once

#include "sinks/store/reader.h"

#define NO_FILTER SIZE_MAX

struct scan_request {
	enum table_id table;
	int64_t from, to; /* the times of the rows, inclusive, if the table is timed */
	bool backward;
	size_t filter_column; /* an INT column that must equal filter_value, or NO_FILTER */
	int64_t filter_value;
};

#define SCAN_ALL(of_table) \
	((struct scan_request){ .table = (of_table), .to = INT64_MAX, .filter_column = NO_FILTER })

/* A table that one view makes comes in time order. Zero the scan before its first use. */
struct scan {
	struct reader *reader;
	struct scan_request request;
	int next_view;
	enum view_id view;
	struct page_range pages; /* those left of this view's */
	struct page *page;
	size_t first, end; /* the rows left of this page's */
	bool follows_index;
	bool overflows_cache;
};

void scan_start(struct scan *scan, struct reader *reader, struct scan_request request);
/* Judged by a sample of them. */
bool scan_skips_most_pages(struct reader *reader, const struct scan_request *request);
/* A scan of at most one row. */
void scan_start_at_id(struct scan *scan, struct reader *reader, enum table_id table, int64_t id);
/* The row is valid until the next call. NULL at the end, or if the reader fails. */
const void *scan_next(struct scan *scan);
void scan_stop(struct scan *scan);
