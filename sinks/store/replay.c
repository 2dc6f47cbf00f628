#include "sinks/store/replay.h"

#define MAX_TIMES_TOO_WIDE 4

void replay_close(struct replay *replay)
{
	if (replay->is_open)
		merge_close(&replay->merge);
	pool_done(&replay->texts);
	*replay = (struct replay){ 0 };
}

static bool can_go_on(struct replay *replay, int64_t index, uint32_t kinds)
{
	uint32_t open_kinds = replay->merge.request.kinds;
	replay->times_too_wide = kinds == open_kinds ? 0 : replay->times_too_wide + 1;
	return replay->is_open && replay->next_index == index && !(kinds & ~open_kinds) &&
	       replay->times_too_wide <= MAX_TIMES_TOO_WIDE;
}

static struct page *replay_segment(struct replay *replay, struct snapshot *snapshot,
                                   enum table_id table, enum view_id view, int64_t index,
                                   bool is_last)
{
	struct segment segment;
	struct stored_fold stored;
	struct fold *fold = &stored.fold;
	load_segment(&snapshot->derived, snapshot->session, view, index, &segment);
	restore_fold(&stored, snapshot, view, index, table);
	int64_t first_row = fold->first_rows[table];
	struct page *page = page_new(table, (size_t)MAX(segment.totals.rows[table] - first_row, 0));
	page->first_row = first_row;
	fold->rows = page->rows;
	fold->row_limit = segment.totals.rows[table];

	/* Any fact that adds a thread or a track changes the ids of those after it. */
	uint32_t kinds =
		views[view]->kinds & (tables[table].kinds | (uint32_t)segment.entity_kinds);
	if (!can_go_on(replay, index, kinds)) {
		replay_close(replay);
		merge_open(&replay->merge, snapshot,
		           &(struct merge_request){
				   .kinds = kinds,
				   .mentioning_kinds = views[view]->mentioning_kinds,
				   .after = stored.after,
				   .until = is_last ? segment.last : POSITION_AT_END_OF(INT64_MAX),
				   .pool = &replay->texts });
		replay->is_open = true;
	}
	replay->merge.request.until = segment.last;
	run_segment(&stored, &replay->merge, INT64_MAX, &(struct segment){ 0 });
	replay->next_index = index + 1;
	if (fold->totals.rows[table] != fold->row_limit)
		txn_damaged(&snapshot->derived, "a segment");

	page->pool = fold->pool;
	page->fact_texts = replay->texts;
	page->size += pool_size(&page->fact_texts);
	fold->pool = replay->texts = (struct pool){ 0 };
	fold_done(fold);
	if (!is_last)
		merge_copy_open_texts(&replay->merge);
	page_load_patches(page, snapshot, view, index + 1, INT64_MAX);
	return page;
}

struct page *replay_next(struct replay *replay, struct snapshot *snapshot, enum table_id table,
                         enum view_id view, int64_t index)
{
	return replay_segment(replay, snapshot, table, view, index, false);
}

struct page *replay_page(struct snapshot *snapshot, enum table_id table, enum view_id view,
                         int64_t index)
{
	struct replay replay = { 0 };
	struct page *page = replay_segment(&replay, snapshot, table, view, index, true);
	replay_close(&replay);
	return page;
}
