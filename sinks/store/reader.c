#include "sinks/store/reader.h"

#include <errno.h>
#include <stdlib.h>

#include "sinks/store/reader_state.h"
#include "sinks/store/summary.h"
#include "sinks/store/sweeper.h"

#define CACHE_SIZE (32 * MIB)

MAP_SHAPE(cached_page, 4);

struct reader *reader_new(struct session *session, const atomic_bool *cancelled,
                          struct error *error)
{
	struct reader *reader = xcalloc(1, sizeof(*reader));
	reader->session = session_retain(session);
	reader->cancelled = cancelled;
	reader->error = error;
	reader->pages = MAP_OF(cached_page);
	return reader;
}

static void forget_everything(struct reader *reader)
{
	const struct cached_page *cached;
	MAP_FOREACH(cached, &reader->pages)
		page_free(cached->page);
	map_done(&reader->pages);
	memset(reader->segments, 0, sizeof(reader->segments));
	memset(reader->found_in, 0, sizeof(reader->found_in));
	runs_done(&reader->runs);
	snapshot_close(&reader->snapshot);
	reader->is_settled = false;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	forget_everything(reader);
	session_release(reader->session);
	free(reader);
}

struct session *reader_session(const struct reader *reader)
{
	return reader->session;
}

bool reader_has_failed(const struct reader *reader)
{
	return reader->error->code < 0;
}

const atomic_bool *reader_cancelled(const struct reader *reader)
{
	return reader->cancelled;
}

static bool horizon_has_moved(struct reader *reader)
{
	if (!reader->snapshot.facts.txn)
		snapshot_resume(&reader->snapshot);
	return reader->snapshot.horizon.ts != reader->horizon.ts;
}

int reader_begin(struct reader *reader)
{
	unsigned times_reopened = reader->session->times_reopened;
	if (reader->is_settled && reader->times_reopened == times_reopened &&
	    !horizon_has_moved(reader) && !reader->session->is_removed)
		return reader->error->code;
	forget_everything(reader);
	reader->times_reopened = times_reopened;
	bool has_ended = session_describe(reader->session).state != SESSION_LIVE;
	if (open_swept_snapshot(reader->session, &reader->snapshot, reader->cancelled,
	                        reader->error) < 0)
		return reader->error->code;
	reader->is_settled = has_ended;
	reader->horizon = reader->snapshot.horizon;
	load_totals(&reader->snapshot.derived, reader->session->id, reader->n_segments,
	            reader->totals);
	return reader->error->code;
}

void reader_end(struct reader *reader)
{
	runs_done(&reader->runs);
	if (reader->error->code < 0 || !reader_pause(reader))
		forget_everything(reader);
}

bool reader_pause(struct reader *reader)
{
	if (!reader->is_settled)
		return false;
	runs_pause(&reader->runs);
	snapshot_pause(&reader->snapshot);
	return true;
}

struct snapshot *reader_snapshot(struct reader *reader)
{
	if (!reader->snapshot.facts.txn && reader->error->code == 0 &&
	    snapshot_resume(&reader->snapshot) == 0) {
		if (reader->session->is_removed)
			error_set(reader->error, -ENOENT, "the session has been removed");
		if (reader->session->times_reopened != reader->times_reopened)
			error_set(reader->error, -EAGAIN,
			          "the session's file grew while the answer was being read; ask "
			          "again");
		if (horizon_has_moved(reader))
			error_set(reader->error, -EAGAIN,
			          "the start of the session expired while the answer was being "
			          "read; ask again, or `pin` the session first");
	}
	if (*reader->cancelled)
		error_set(reader->error, -ECANCELED, "cancelled");
	return reader->error->code == 0 ? &reader->snapshot : NULL;
}

bool reader_must_yield(struct reader *reader)
{
	return txn_is_evicted(&reader->snapshot.facts);
}

struct snapshot *reader_own_snapshot(struct reader *reader)
{
	reader_snapshot(reader);
	return &reader->snapshot;
}

const struct segment *reader_segment(struct reader *reader, enum view_id view, int64_t index)
{
	int64_t key = (index + 2) * VIEW_COUNT + view;
	struct cached_segment *cached = &reader->segments[key % CACHED_SEGMENTS];
	if (cached->key != key) {
		reader_snapshot(reader);
		load_segment(&reader->snapshot.derived, reader->session->id, view, index,
		             &cached->segment);
		cached->key = key;
	}
	return &cached->segment;
}

/* The first segment that ends at or after `ts`; with `wholly`, that begins after it. */
static int64_t find_segment(struct reader *reader, enum view_id view, int64_t ts, bool wholly)
{
	int64_t low = reader->horizon.first_segments[view];
	for (int64_t high = reader->n_segments[view]; low < high;) {
		int64_t middle = low + (high - low) / 2;
		const struct segment *segment = reader_segment(reader, view, middle);
		if (wholly ? segment->first_ts <= ts : segment->last.ts < ts)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct page_range reader_segments(struct reader *reader, enum view_id view, int64_t from,
                                  int64_t to)
{
	return (struct page_range){ from > 0 ? find_segment(reader, view, from, false)
		                             : reader->horizon.first_segments[view],
		                    to < INT64_MAX ? find_segment(reader, view, to, true)
		                                   : reader->n_segments[view] };
}

struct page_range reader_pages(struct reader *reader, enum table_id table, enum view_id view,
                               int64_t from, int64_t to)
{
	if (table >= VIEW_TABLE_COUNT)
		return (struct page_range){ 0, view == 0 };
	int64_t n_rows = reader->totals[view].rows[table];
	if (tables[table].class == ENTITY || n_rows == 0)
		return (struct page_range){ 0, howmany(n_rows, 1 << ENTITY_PAGE_BITS) };
	struct page_range range = reader_segments(reader, view, from, to);
	if (from < reader->horizon.ts)
		range.first = reader->horizon.first_segments[view] - 1;
	return range;
}

int64_t reader_first_row(struct reader *reader, enum table_id table, enum view_id view,
                         int64_t index)
{
	return reader_segment(reader, view, index - 1)->totals.rows[table];
}

static void evict(struct reader *reader, const struct cached_page *cached)
{
	for (size_t i = 0; i < ARRAY_SIZE(reader->found_in[0]); i++)
		if (reader->found_in[cached->table][i] == cached->page)
			reader->found_in[cached->table][i] = NULL;
	page_free(cached->page);
	map_remove(&reader->pages,
	           KEY(cached->table, cached->view, cached->index, cached->is_part));
}

static void make_room(struct reader *reader)
{
	for (;;) {
		size_t size = 0;
		const struct cached_page *oldest = NULL;
		const struct cached_page *cached;
		MAP_FOREACH(cached, &reader->pages) {
			size += cached->page->size;
			if (!cached->page->pins &&
			    (!oldest || cached->page->last_used < oldest->page->last_used))
				oldest = cached;
		}
		if (size <= CACHE_SIZE || !oldest)
			return;
		evict(reader, oldest);
	}
}

void reader_discard(struct reader *reader, enum table_id table, enum view_id view, int64_t index)
{
	const struct cached_page *cached = map_find(&reader->pages, KEY(table, view, index, false));
	if (cached && !cached->page->pins && !cached->page->indexes[0])
		evict(reader, cached);
}

bool reader_has_room_for(struct reader *reader, enum table_id table, enum view_id view,
                         struct page_range range)
{
	int64_t rows = reader_first_row(reader, table, view, range.end);
	rows -= reader_first_row(reader, table, view,
	                         MAX(range.first, reader->horizon.first_segments[view]));
	return (size_t)rows * shape_row_size(tables[table].shape) <= CACHE_SIZE;
}

bool reader_may_have_owner(struct reader *reader, enum table_id table, enum view_id view,
                           int64_t index, int64_t owner)
{
	struct snapshot *snapshot;
	return index < reader->horizon.first_segments[view] ||
	       map_find(&reader->pages, KEY(table, view, index, false)) ||
	       !(snapshot = reader_snapshot(reader)) ||
	       segment_has_owner(snapshot, view, index, owner);
}

static struct page *replay(struct reader *reader, enum table_id table, enum view_id view,
                           int64_t index)
{
	struct settled_session settled = { reader->session, reader->times_reopened,
		                           reader->horizon.ts };
	return runs_replay(&reader->runs, &reader->snapshot,
	                   &(struct page_request){ table, view, index,
	                                           reader_first_row(reader, table, view, index),
	                                           reader->n_segments[view],
	                                           reader->is_settled ? &settled : NULL });
}

static bool is_replayed(const struct reader *reader, enum table_id table, enum view_id view,
                        int64_t index)
{
	return tables[table].class == TIMED && index >= reader->horizon.first_segments[view];
}

static struct page *make_page(struct reader *reader, struct snapshot *snapshot, enum table_id table,
                              enum view_id view, int64_t index)
{
	const struct chunk *sheet = &snapshot->sheets[tables[table].sheet];
	switch (tables[table].class) {
	case TIMED:
		return is_replayed(reader, table, view, index)
		               ? replay(reader, table, view, index)
		               : load_carried_page(snapshot, table, view);
	case ENTITY:
		return load_entity_page(snapshot, table, view, index,
		                        reader->totals[view].rows[table], INT64_MAX);
	case SHEET:
		return copy_page(table, sheet->rows, sheet->count);
	default:
		if (table == TABLE_STATS)
			return make_stats_page(snapshot, reader->n_segments);
		struct trace_bounds_row bounds = reader_bounds(reader);
		return copy_page(table, &bounds, 1);
	}
}

/* Takes the page, and returns it pinned unless it is of no use. */
static struct page *keep(struct reader *reader, struct cached_page made)
{
	if (reader->error->code < 0 ||
	    (made.page->count == 0 && tables[made.table].class == ENTITY)) {
		page_free(made.page);
		return NULL;
	}
	make_room(reader);
	map_put(&reader->pages, &made);
	return pin(reader, made.page);
}

static bool has_rows(struct reader *reader, enum table_id table, enum view_id view, int64_t segment)
{
	int64_t before = reader_first_row(reader, table, view, segment);
	return before != reader_first_row(reader, table, view, segment + 1);
}

struct page *reader_load(struct reader *reader, enum table_id table, enum view_id view,
                         int64_t index)
{
	const struct cached_page *cached = map_find(&reader->pages, KEY(table, view, index, false));
	if (cached)
		return pin(reader, cached->page);
	if (is_replayed(reader, table, view, index) && !has_rows(reader, table, view, index))
		return NULL;
	struct snapshot *snapshot = reader_snapshot(reader);
	return snapshot ? keep(reader, (struct cached_page){ table, view, index, false,
	                                                     make_page(reader, snapshot, table,
	                                                               view, index) })
	                : NULL;
}

static bool saves_work(struct reader *reader, enum view_id view, int64_t index,
                       struct time_range times)
{
	const struct segment *segment = reader_segment(reader, view, index);
	return MIN(times.to, segment->last.ts) - MAX(times.from, segment->first_ts) <
	       (segment->last.ts - segment->first_ts) / 8 * 7;
}

struct page *reader_load_part(struct reader *reader, enum table_id table, enum view_id view,
                              int64_t index, struct time_range times)
{
	const struct cached_page *part = map_find(&reader->pages, KEY(table, view, index, true));
	if (part && part->page->times.from <= times.from && times.to <= part->page->times.to)
		return pin(reader, part->page);
	/* Whoever wants a second part is likely to want more. A loss may be added as a fold stops.
	 */
	if (part || table == TABLE_LOSS || !is_replayed(reader, table, view, index) ||
	    map_find(&reader->pages, KEY(table, view, index, false)) ||
	    !has_rows(reader, table, view, index) || !saves_work(reader, view, index, times))
		return reader_load(reader, table, view, index);
	struct snapshot *snapshot = reader_snapshot(reader);
	return snapshot ? keep(reader, (struct cached_page){ table, view, index, true,
	                                                     replay_page(snapshot, table, view,
	                                                                 index, times) })
	                : NULL;
}

int64_t reader_count_rows(const struct reader *reader, enum table_id table)
{
	if (table >= VIEW_TABLE_COUNT)
		return tables[table].class == SHEET
		               ? (int64_t)reader->snapshot.sheets[tables[table].sheet].count
		       : table == TABLE_STATS ? STAT_COUNT
		                              : 1;
	int64_t count = 0;
	for (size_t view = 0; view < VIEW_COUNT; view++)
		count += reader->totals[view].rows[table];
	return count;
}

struct trace_bounds_row reader_bounds(const struct reader *reader)
{
	return bounds_of(reader->totals, reader->horizon.ts);
}

int64_t reader_horizon(const struct reader *reader)
{
	return reader->horizon.ts;
}

int64_t reader_origin(const struct reader *reader)
{
	return bounds_of(reader->totals, 0).start_ts;
}

const struct totals *reader_view_totals(const struct reader *reader, enum view_id view)
{
	return &reader->totals[view];
}

const struct lane_info *reader_lanes(const struct reader *reader, size_t *count)
{
	*count = reader->snapshot.n_lanes;
	return reader->snapshot.lanes;
}

int64_t reader_earliest_unseen(struct reader *reader, const struct lane_info *info, int64_t seen)
{
	struct snapshot *snapshot = reader_snapshot(reader);
	return snapshot ? snapshot_earliest_unseen(snapshot, info, seen) : INT64_MAX;
}

void reader_visit_amended(struct reader *reader, enum table_id table, enum view_id view,
                          int64_t patch_index, int64_t since,
                          void (*visit)(void *context, int64_t row), void *context)
{
	int64_t first_segment = find_segment(reader, view, since, false);
	struct snapshot *snapshot = reader_snapshot(reader);
	struct key prefix = patches_prefix(reader->session->id, view, table, patch_index);
	struct record record = patches_from(prefix, first_segment);
	while (snapshot && txn_next(&snapshot->derived, prefix, &record)) {
		struct buffer patches = { 0 };
		struct pool pool = { 0 };
		if (!rows_unpack(&snapshot->packer, &patch_shape, record.value, &patches, &pool))
			txn_damaged(&snapshot->derived, "a patch");
		for (size_t i = 0; i < patches.size / sizeof(struct patch); i++)
			visit(context, ((const struct patch *)patches.data)[i].row);
		pool_done(&pool);
		buffer_done(&patches);
	}
}

static const struct text *resolve(void *context, int64_t key, struct pool *pool)
{
	struct snapshot *snapshot = reader_snapshot(context);
	return snapshot ? snapshot_resolver(snapshot).resolve(snapshot, key, pool) : NULL;
}

struct resolver reader_resolver(struct reader *reader)
{
	return (struct resolver){ resolve, reader };
}
