#include "daemon/reports/tail.h"

#include <stdlib.h>

#include "pipeline/base/sort.h"

/* Twice the threads that may be alive. Some rows, such as a dead thread's last, never close. */
#define MAX_WAITING 262144

struct waiting_row {
	int64_t id;
	int64_t number; /* see page_row_number() */
};
MAP_SHAPE(waiting_row, 1);

struct number {
	int64_t value;
};
MAP_SHAPE(number, 1);

void tail_init(struct tail *tail, enum table_id table, int64_t patience_ns)
{
	*tail = (struct tail){ .table = table,
		               .horizon.patience_ns = patience_ns,
		               .waiting = MAP_OF(waiting_row),
		               .from = INT64_MAX,
		               .read_until = -1 };
	tail_memory_init(&tail->memory);
}

void tail_done(struct tail *tail)
{
	tail_memory_done(&tail->memory);
	map_done(&tail->waiting);
}

/* The kinds of fact whose arrival can add or change a row. */
static uint32_t kinds_behind(enum table_id table)
{
	uint32_t kinds = 0;
	for (size_t view = 0; view < VIEW_COUNT; view++)
		if (tables[table].views & VIEW_BIT(view))
			kinds |= views[view]->kinds | views[view]->recheck_kinds;
	if (kinds & DERIVED_KINDS)
		kinds |= views[VIEW_SCHED]->kinds | views[VIEW_SCHED]->recheck_kinds;
	return kinds;
}

static int64_t time_of(const struct tail *tail, const union cell *row)
{
	return row[tables[tail->table].time_column].integer;
}

static bool is_ready(const struct tail *tail, const union cell *row)
{
	const struct table *table = &tables[tail->table];
	if (tail->is_last || tail->table == TABLE_LOSS)
		return true;
	/* A backward-looking counter's row gets its value from the next sample. */
	if (tail->table == TABLE_COUNTER)
		return row[COLUMN_OF(counter_row, value)].integer != NULL_INT;
	size_t next = table->time_column + 1;
	int64_t dur = table->shape->columns[next].flags & DURATION ? row[next].integer : 0;
	return dur >= 0 && saturating_add(time_of(tail, row), dur) <= tail->until;
}

static void give(struct tail *tail, const union cell *row)
{
	tail->is_full = !tail->take(tail->context, row);
}

static void add_number(void *numbers, int64_t value)
{
	map_get(numbers, KEY(value));
}

/* Of the waiting rows, the numbers of those that facts since `from` have amended, and of others. */
static struct map find_amended(struct tail *tail)
{
	/* The one table that several views make has no open rows. */
	enum view_id view = (enum view_id)__builtin_ctz(tables[tail->table].views);
	struct map patch_pages = MAP_OF(number);
	struct map amended = MAP_OF(number);
	const struct waiting_row *waiting;
	MAP_FOREACH(waiting, &tail->waiting)
		add_number(&patch_pages, patch_page(tail->table, waiting->number));
	const struct number *page;
	MAP_FOREACH(page, &patch_pages)
		reader_visit_amended(tail->reader, tail->table, view, page->value, tail->from,
		                     add_number, &amended);
	map_done(&patch_pages);
	return amended;
}

static void revisit(struct tail *tail, int64_t id, bool even_if_open)
{
	size_t index = 0;
	struct page *page = reader_find(tail->reader, tail->table, id, &index);
	bool is_given = page && (even_if_open || is_ready(tail, page_row(page, index)));
	if (is_given)
		give(tail, page_row(page, index));
	if (is_given || !page) /* a late fact can withdraw a row */
		map_remove(&tail->waiting, KEY(id));
	page_unpin(page);
}

/* A long sleep's row lies far back. Reading its page again is only worth it once it has changed. */
static void revisit_waiting(struct tail *tail)
{
	size_t count = tail->waiting.count;
	if (count == 0)
		return;
	size_t n_given_up = tail->is_last         ? count
	                    : count > MAX_WAITING ? count - MAX_WAITING / 2
	                                          : 0;
	struct map amended = find_amended(tail);
	struct sort_item *items = xmalloc(2 * count * sizeof(*items));
	size_t n_items = 0;
	const struct waiting_row *waiting;
	MAP_FOREACH(waiting, &tail->waiting)
		if (n_given_up > 0 || map_find(&amended, KEY(waiting->number)))
			items[n_items++] = (struct sort_item){ waiting->number, waiting };
	const struct sort_item *sorted = sort_items(items, items + count, n_items);
	for (size_t i = 0; i < n_items && !tail->is_full && !reader_has_failed(tail->reader); i++) {
		waiting = sorted[i].value;
		if (i < n_given_up || map_find(&amended, KEY(waiting->number)))
			revisit(tail, waiting->id, i < n_given_up);
	}
	free(items);
	map_done(&amended);
}

static void consider(struct tail *tail, const union cell *row, int64_t number)
{
	int64_t id = row->integer;
	bool is_waiting = map_find(&tail->waiting, KEY(id));
	if (!is_waiting && !tail_memory_claim(&tail->memory, id, time_of(tail, row)))
		return;
	if (!is_ready(tail, row)) {
		map_put(&tail->waiting, &(struct waiting_row){ id, number });
		tail->is_full = !is_waiting && tail->waiting.count > MAX_WAITING;
		return;
	}
	if (is_waiting)
		map_remove(&tail->waiting, KEY(id));
	give(tail, row);
}

/* Whole pages, since a fact can close an earlier row of its own page. Returns the time from which
 * the next round has to look. */
static int64_t scan_view(struct tail *tail, enum view_id view)
{
	struct page_range range =
		reader_pages(tail->reader, tail->table, view, tail->from, tail->until);
	/* The carried rows were once on the first page. */
	if (range.first == reader_segments(tail->reader, view, 0, 0).first)
		range.first = reader_pages(tail->reader, tail->table, view, 0, 0).first;
	for (int64_t index = range.first; index < range.end && !reader_has_failed(tail->reader);
	     index++) {
		if (tail->is_full)
			return tail->from;
		struct page *page = reader_load(tail->reader, tail->table, view, index);
		int64_t ts = 0;
		for (size_t i = 0; page && i < page->count && !tail->is_full; i++) {
			ts = time_of(tail, page_row(page, i));
			if (ts > tail->until)
				break;
			consider(tail, page_row(page, i), page_row_number(page, i));
		}
		page_unpin(page);
		if (tail->is_full)
			return ts;
	}
	return MAX(tail->from, saturating_add(tail->until, 1));
}

/* Rows that were waiting may have expired, or been closed by facts that have. */
static void follow_expiry(struct tail *tail)
{
	int64_t horizon = reader_horizon(tail->reader);
	if (horizon <= tail->expired_until)
		return;
	tail->expired_until = horizon;
	tail->has_missed_rows = tail->read_until >= 0 && tail->read_until < horizon;
	int64_t *ids = NULL;
	size_t count = 0;
	const struct waiting_row *waiting;
	enum view_id view = (enum view_id)__builtin_ctz(tables[tail->table].views);
	int64_t first = reader_segments(tail->reader, view, 0, 0).first;
	int64_t n_expired = reader_segment(tail->reader, view, first - 1)->totals.rows[tail->table];
	MAP_FOREACH(waiting, &tail->waiting)
		if (waiting->number < n_expired)
			*ARRAY_PUSH(ids, count) = waiting->id;
	for (size_t i = 0; i < count; i++)
		revisit(tail, ids[i], false);
	free(ids);
}

bool tail_run_round(struct tail *tail, struct reader *reader, const struct session_record *record)
{
	tail->reader = reader;
	tail->is_last = record->state != SESSION_LIVE;
	tail->is_full = false;
	tail->until = INT64_MAX;
	if (!tail->is_last && tables[tail->table].views == VIEW_BIT(VIEW_SCHED)) {
		tail_horizon_advance(&tail->horizon, reader, record->cpus_reported_until);
		tail->until = tail->horizon.ts;
	}
	int64_t news = tail_memory_take_news(&tail->memory, reader, kinds_behind(tail->table));
	tail->from = MIN(tail->from, news);

	follow_expiry(tail);
	revisit_waiting(tail);
	if (tail->is_full)
		return false;
	int64_t from = INT64_MAX;
	for (enum view_id view = 0; view < VIEW_COUNT; view++) {
		int64_t next =
			tables[tail->table].views & VIEW_BIT(view) ? scan_view(tail, view) : from;
		from = MIN(from, next);
	}
	tail->from = from;
	tail->read_until = MIN(from, saturating_add(reader_bounds(reader).end_ts, 1));
	tail_memory_trim(&tail->memory, from - 1);
	return !tail->is_full;
}
