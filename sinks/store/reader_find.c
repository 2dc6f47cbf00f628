/* Finds one row, by its id or by its number. */
#include "sinks/store/reader_state.h"

/* The time of the fact that an id names, or -1. Its run says roughly where to look. */
static int64_t time_of_id(struct reader *reader, int64_t id)
{
	uint32_t lane = row_id_lane(id);
	int64_t ordinal = row_id_ordinal(id);
	struct snapshot *snapshot = reader_snapshot(reader);
	struct key prefix = lane_key(reader->session->id, RECORD_RUN, lane);
	struct record run;
	struct lane_span span;
	if (!snapshot ||
	    !txn_seek(snapshot_txn_for(snapshot, lane), key_with(prefix, (uint64_t)ordinal, 8),
	              prefix.size, &run) ||
	    !bytes_take_copy(&run.value, &span, sizeof(span)))
		return -1;
	struct merge merge;
	merge_open(&merge, snapshot,
	           &(struct merge_request){ .kinds = UINT32_MAX,
	                                    .mentioning_kinds = UINT32_MAX, /* for fewer columns */
	                                    .only_lane = &lane,
	                                    .after = POSITION_AT_END_OF(span.first_ts - 1),
	                                    .until = POSITION_AT_END_OF(span.last_ts) });
	const struct fact *fact;
	do
		fact = merge_next(&merge, &lane);
	while (fact && fact->ordinal != ordinal);
	int64_t ts = fact ? fact->ts : -1;
	merge_close(&merge);
	return ts;
}

static bool find_in_page(struct page *page, int64_t id, size_t *row)
{
	*row = page ? page_first_match(page, 0, id) : NO_MATCH;
	return *row != NO_MATCH;
}

static struct page *find_by_time(struct reader *reader, enum table_id table, int64_t id,
                                 size_t *row)
{
	uint32_t kind = KIND_BIT(lane_kind(row_id_lane(id)));
	int64_t ts = -1;
	for (size_t view = 0; view < VIEW_COUNT; view++) {
		if (!(views[view]->kinds & kind) || reader->totals[view].rows[table] == 0)
			continue;
		if (ts < 0)
			ts = time_of_id(reader, id);
		/* A carried row may have outlived its fact. */
		int64_t at = MAX(ts, 0);
		struct page_range range = reader_pages(reader, table, (enum view_id)view, at, at);
		if (ts < reader->horizon.ts)
			range.end = reader->horizon.first_segments[view];
		for (int64_t index = range.first; index < range.end; index++) {
			struct page *page = reader_load_part(reader, table, (enum view_id)view,
			                                     index, (struct time_range){ at, at });
			if (find_in_page(page, id, row))
				return page;
			page_unpin(page);
		}
	}
	return NULL;
}

static struct page *find_timed(struct reader *reader, enum table_id table, int64_t id, size_t *row)
{
	if (lane_kind(row_id_lane(id)) >= FACT_KIND_COUNT)
		return NULL;
	struct page **recent = reader->found_in[table];
	if (find_in_page(recent[0], id, row))
		return pin(reader, recent[0]);
	/* The id most likely came from a row that a cursor is on now. */
	struct page *page = NULL;
	const struct cached_page *cached;
	MAP_FOREACH(cached, &reader->pages) {
		bool is_near =
			cached->page == recent[1] || cached->page->pins || cached->page->indexes[0];
		if (!page && cached->table == table && is_near &&
		    find_in_page(cached->page, id, row))
			page = pin(reader, cached->page);
	}
	if (!page)
		page = find_by_time(reader, table, id, row);
	if (page) {
		recent[1] = recent[0];
		recent[0] = page;
	}
	return page;
}

static struct page *find_number(struct page *page, int64_t number, size_t *row)
{
	*row = page ? page_find_number(page, number) : 0;
	if (page && *row < page->count)
		return page;
	page_unpin(page);
	return NULL;
}

static struct page *find_entity(struct reader *reader, enum table_id table, int64_t id, size_t *row)
{
	uint32_t makers = tables[table].views;
	bool is_shared = makers & (makers - 1);
	enum view_id view = (enum view_id)(is_shared ? id % VIEW_COUNT : __builtin_ctz(makers));
	int64_t number = is_shared ? id / VIEW_COUNT : id;
	if (number >= reader->totals[view].rows[table])
		return NULL;
	return find_number(reader_load(reader, table, view, number >> ENTITY_PAGE_BITS), number,
	                   row);
}

struct page *reader_find(struct reader *reader, enum table_id table, int64_t id, size_t *row)
{
	if (id < 0)
		return NULL;
	if (tables[table].class == TIMED)
		return find_timed(reader, table, id, row);
	if (tables[table].class == ENTITY)
		return find_entity(reader, table, id, row);
	struct page *page = reader_load(reader, table, 0, 0);
	if (find_in_page(page, id, row))
		return page;
	page_unpin(page);
	return NULL;
}

struct page *reader_find_number(struct reader *reader, enum table_id table, enum view_id view,
                                int64_t number, size_t *row)
{
	int64_t low = reader->horizon.first_segments[view] - 1;
	for (int64_t high = reader->n_segments[view] - 1; low < high;) {
		int64_t middle = high - (high - low) / 2;
		if (reader_first_row(reader, table, view, middle) <= number)
			low = middle;
		else
			high = middle - 1;
	}
	return find_number(reader_load(reader, table, view, low), number, row);
}
