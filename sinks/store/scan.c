#include "sinks/store/scan.h"

#define PAGES_KEPT_BEHIND 2
#define SAMPLED_PAGES 16

void scan_stop(struct scan *scan)
{
	page_unpin(scan->page);
	*scan = (struct scan){ .next_view = VIEW_COUNT, .request.filter_column = NO_FILTER };
}

void scan_start(struct scan *scan, struct reader *reader, struct scan_request request)
{
	scan_stop(scan);
	scan->reader = reader;
	scan->request = request;
	if (request.from <= request.to)
		scan->next_view = 0;
}

void scan_start_at_id(struct scan *scan, struct reader *reader, enum table_id table, int64_t id)
{
	size_t row = 0;
	struct page *page = reader_find(reader, table, id, &row);
	scan_stop(scan);
	scan->page = page;
	scan->first = row;
	scan->end = page ? row + 1 : row;
}

static void enter_page(struct scan *scan, struct page *page)
{
	const struct scan_request *request = &scan->request;
	bool is_timed = tables[request->table].class == TIMED;
	scan->page = page;
	scan->first = is_timed && request->from > 0 ? page_seek(page, request->from) : 0;
	scan->end = is_timed && request->to < INT64_MAX ? page_seek(page, request->to + 1)
	                                                : page->count;
	/* An index pays once a page is filtered again and again, as by a correlated subquery. */
	scan->follows_index = request->filter_column != NO_FILTER && !request->backward &&
	                      scan->end - scan->first > page->count / 16 &&
	                      ++page->times_filtered > 2;
	if (!scan->follows_index)
		return;
	uint32_t match = page_first_match(page, request->filter_column, request->filter_value);
	while (match < scan->first)
		match = page_next_match(page, request->filter_column, match);
	scan->first = match;
}

static bool filters_by_owner(const struct scan_request *request)
{
	size_t owner_column = tables[request->table].owner_column;
	return owner_column && request->filter_column == owner_column;
}

bool scan_skips_most_pages(struct reader *reader, const struct scan_request *request)
{
	if (!filters_by_owner(request))
		return false;
	enum view_id view = (enum view_id)__builtin_ctz(tables[request->table].views);
	struct page_range pages =
		reader_pages(reader, request->table, view, request->from, request->to);
	int64_t count = pages.end - pages.first;
	int skipped = 0;
	for (int64_t i = 0; count > 0 && i < SAMPLED_PAGES; i++)
		skipped += !reader_may_have_owner(reader, request->table, view,
		                                  pages.first + count * i / SAMPLED_PAGES,
		                                  request->filter_value);
	return skipped > SAMPLED_PAGES * 3 / 4;
}

static struct page *load_page(struct scan *scan, int64_t index)
{
	const struct scan_request *request = &scan->request;
	if (filters_by_owner(request) &&
	    !reader_may_have_owner(scan->reader, request->table, scan->view, index,
	                           request->filter_value))
		return NULL;
	/* The next page then gets memory that the CPU still has cached. */
	if (scan->overflows_cache)
		reader_discard(
			scan->reader, request->table, scan->view,
			index + (request->backward ? PAGES_KEPT_BEHIND : -PAGES_KEPT_BEHIND));
	return reader_load_part(scan->reader, request->table, scan->view, index,
	                        (struct time_range){ request->from, request->to });
}

static void enter_view(struct scan *scan)
{
	const struct scan_request *request = &scan->request;
	scan->view = (enum view_id)scan->next_view++;
	scan->pages =
		reader_pages(scan->reader, request->table, scan->view, request->from, request->to);
	scan->overflows_cache =
		tables[request->table].class == TIMED &&
		scan->pages.end - scan->pages.first > PAGES_KEPT_BEHIND &&
		!reader_has_room_for(scan->reader, request->table, scan->view, scan->pages);
}

static bool next_page(struct scan *scan)
{
	page_unpin(scan->page);
	scan->page = NULL;
	while (!scan->page) {
		if (scan->pages.first < scan->pages.end) {
			struct page *page =
				load_page(scan, scan->request.backward ? --scan->pages.end
			                                               : scan->pages.first++);
			if (page)
				enter_page(scan, page);
			else if (reader_has_failed(scan->reader))
				return false;
		} else if (scan->next_view < VIEW_COUNT) {
			enter_view(scan);
		} else {
			return false;
		}
	}
	return true;
}

const void *scan_next(struct scan *scan)
{
	const struct scan_request *request = &scan->request;
	do {
		while (scan->first < scan->end) {
			size_t index = request->backward ? --scan->end : scan->first++;
			const union cell *row = page_row(scan->page, index);
			if (scan->follows_index)
				scan->first = page_next_match(scan->page, request->filter_column,
				                              (uint32_t)index);
			if (request->filter_column == NO_FILTER ||
			    row[request->filter_column].integer == request->filter_value)
				return row;
		}
	} while (next_page(scan));
	return NULL;
}
