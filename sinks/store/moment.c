#include "sinks/store/moment.h"

/* Most of what is under way ends within this many facts. */
#define FIRST_STEP 512

struct amendment {
	int64_t table, row, column;
	int64_t value;
};
MAP_SHAPE(amendment, 3);

struct page_read {
	int64_t table, page;
};
MAP_SHAPE(page_read, 2);

static void close_merge(struct moment *moment)
{
	if (moment->merge_txn)
		merge_close(&moment->merge);
	moment->merge_txn = 0;
}

/* Opening blocks costs as much as folding a segment, so they stay open while that can be. */
static struct merge *merge_from_here(struct moment *moment)
{
	struct snapshot *snapshot = reader_own_snapshot(moment->reader);
	if (moment->merge_txn != snapshot->facts.begun_at ||
	    memcmp(&moment->merge_at, &moment->stored.after, sizeof(struct position)) != 0) {
		close_merge(moment);
		merge_open_for_fold(&moment->merge, &moment->stored, POSITION_AT_END_OF(INT64_MAX));
		moment->merge_txn = snapshot->facts.begun_at;
	}
	return &moment->merge;
}

/* Folds up to `most` of the segment's facts before `limit`. What that yields replaces what came
 * before. Returns how many there were. */
static int64_t fold_some(struct moment *moment, int64_t limit, int64_t most)
{
	struct stored_fold *stored = &moment->stored;
	struct segment segment = *reader_segment(moment->reader, moment->view, moment->segment);
	fold_next_segment(&stored->fold);
	if (limit <= MAX(stored->after.ts, segment.first_ts) || !reader_snapshot(moment->reader))
		return 0;
	struct merge *merge = merge_from_here(moment);
	merge->request.until = position_before(limit, segment.last);
	run_segment(stored, merge, most, &segment);
	moment->merge_at = stored->after;
	return segment.n_facts;
}

static void enter_segment(struct moment *moment, int64_t index)
{
	if (index == moment->segment)
		return;
	if (moment->segment >= 0)
		fold_done(&moment->stored.fold);
	moment->segment = index;
	moment->folded_until = 0;
	restore_fold(&moment->stored, reader_own_snapshot(moment->reader), moment->view, index,
	             SWEEP);
}

static void catch_up(struct moment *moment, int64_t ts)
{
	if (moment->folded_until < ts)
		fold_some(moment, ts, INT64_MAX);
	moment->folded_until = MAX(moment->folded_until, ts);
}

struct fold *moment_fold(struct moment *moment)
{
	/* The last segment may have no checkpoint at its end. */
	struct page_range range =
		reader_segments(moment->reader, moment->view, moment->ts, INT64_MAX);
	enter_segment(moment, MAX(MIN(range.first, range.end - 1), 0));
	catch_up(moment, moment->ts);
	return &moment->stored.fold;
}

struct fold *moment_open(struct moment *moment, struct reader *reader, enum view_id view,
                         int64_t ts)
{
	*moment = (struct moment){ .reader = reader,
		                   .view = view,
		                   .ts = ts,
		                   .segment = -1,
		                   .amendments = MAP_OF(amendment),
		                   .pages_read = MAP_OF(page_read) };
	struct fold *fold = moment_fold(moment);
	moment->first_segment = moment->segment;
	return fold;
}

void moment_close(struct moment *moment)
{
	close_merge(moment);
	fold_done(&moment->stored.fold);
	map_done(&moment->amendments);
	map_done(&moment->pages_read);
}

void moment_visit(struct moment *moment, size_t ledger,
                  void (*visit)(void *context, const void *entry), void *context)
{
	moment_visit_since(moment, ledger, 0, visit, context);
}

void moment_visit_since(struct moment *moment, size_t ledger, int64_t ts,
                        void (*visit)(void *context, const void *entry), void *context)
{
	struct reader *reader = moment->reader;
	int64_t first = ts > reader_horizon(reader)
	                        ? reader_segments(reader, moment->view, ts, INT64_MAX).first
	                        : 0;
	moment_fold(moment);
	visit_ledger(&moment->stored, ledger, first, visit, context, reader_cancelled(reader));
}

static void note_patches(struct moment *moment, enum table_id table, const struct buffer *patches)
{
	TALLY_FOREACH(patch, patch, patches)
		map_put(&moment->amendments,
		        &(struct amendment){ table, patch->row, patch->column, patch->value });
}

/* What a segment changes in its own rows is not stored. */
static void note_folded_patches(struct moment *moment)
{
	for (enum table_id table = 0; table < VIEW_TABLE_COUNT; table++)
		note_patches(moment, table, &moment->stored.fold.patches[table]);
}

static void fold_again(struct moment *moment, int64_t index, int64_t since,
                       const struct tally_request *request)
{
	struct fold *fold = &moment->stored.fold;
	enter_segment(moment, index);
	catch_up(moment, since);
	fold->focus = request->focus;
	fold_some(moment, moment->ts, INT64_MAX);
	fold->focus = NULL;
	moment->folded_until = moment->ts;
	if (index == moment->first_segment)
		note_folded_patches(moment);
	if (!reader_has_failed(moment->reader))
		request->visit(request->context, fold->tallies);
}

static void read_stored(struct moment *moment, int64_t index, const struct tally_request *request,
                        struct stored_tally *stored)
{
	pool_done(&stored->pool);
	load_tallies(reader_own_snapshot(moment->reader), moment->view, index, request->wanted,
	             stored->tallies, &stored->pool);
	if (!reader_has_failed(moment->reader))
		request->visit(request->context, stored->tallies);
}

void moment_move(struct moment *moment, int64_t ts, const struct tally_request *request)
{
	struct reader *reader = moment->reader;
	/* The first segment's stored tallies include facts that have expired. */
	int64_t since = MAX(moment->ts, reader_horizon(reader));
	if (since >= ts)
		return;
	moment->ts = ts;
	struct stored_tally stored = { 0 };
	struct page_range range = reader_segments(reader, moment->view, since, ts - 1);
	for (int64_t index = range.first; index < range.end && reader_snapshot(reader); index++) {
		struct segment segment = *reader_segment(reader, moment->view, index);
		if (request->focus || segment.first_ts < since || segment.last.ts >= ts)
			fold_again(moment, index, since, request);
		else
			read_stored(moment, index, request, &stored);
	}
	stored_tally_done(&stored);
}

static void read_later_patches(struct moment *moment, enum table_id table, int64_t page)
{
	struct snapshot *snapshot = reader_own_snapshot(moment->reader);
	struct key prefix = patches_prefix(snapshot->session, moment->view, table, page);
	struct record record = patches_from(prefix, moment->first_segment);
	struct buffer patches = { 0 };
	struct pool pool = { 0 };
	while (txn_next(&snapshot->derived, prefix, &record))
		if (!rows_unpack(&snapshot->packer, &patch_shape, record.value, &patches, &pool))
			txn_damaged(&snapshot->derived, "a patch");
	note_patches(moment, table, &patches);
	map_get(&moment->pages_read, KEY(table, page));
	pool_done(&pool);
	buffer_done(&patches);
}

union cell moment_outcome(struct moment *moment, enum table_id table, int64_t row, size_t column,
                          union cell otherwise)
{
	const int64_t *key = KEY(table, row, (int64_t)column);
	bool is_set_once = tables[table].shape->columns[column].flags & DURATION;
	if (!moment->step)
		moment_fold(moment);
	while (moment->step >= 0 && !(is_set_once && map_find(&moment->amendments, key))) {
		moment->step = is_set_once ? MAX(moment->step * 4, FIRST_STEP) : INT64_MAX;
		if (fold_some(moment, INT64_MAX, moment->step) < moment->step)
			moment->step = -1;
		note_folded_patches(moment);
	}
	if (moment->step < 0 && !map_find(&moment->pages_read, KEY(table, patch_page(table, row))))
		read_later_patches(moment, table, patch_page(table, row));
	const struct amendment *amendment = map_find(&moment->amendments, key);
	return amendment ? INT_CELL(amendment->value) : otherwise;
}
