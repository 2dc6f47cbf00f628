#include "sinks/store/replay.h"

#define MAX_TIMES_TOO_WIDE 4
#define FACTS_BETWEEN_CHECKS 256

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

static void fold_through(struct replay *replay, struct stored_fold *stored, struct position until)
{
	replay->merge.request.until = until;
	run_segment(stored, &replay->merge, INT64_MAX, &(struct segment){ 0 });
}

/* Returns whether the page's rows became final before the fold reached `last`. */
static bool fold_until_final(struct replay *replay, struct stored_fold *stored,
                             struct position last, const struct page *page)
{
	bool (*is_final)(const void *row) = tables[page->table].is_final;
	struct segment step = { .n_facts = FACTS_BETWEEN_CHECKS };
	replay->merge.request.until = last;
	for (size_t row = 0; row < page->count;) {
		if (!is_final || step.n_facts < FACTS_BETWEEN_CHECKS)
			return false;
		if (is_final(page_row(page, row)))
			row++;
		else
			run_segment(stored, &replay->merge, FACTS_BETWEEN_CHECKS, &step);
	}
	return true;
}

/* Folds the segment, keeping the rows that start within `times`. */
static struct page *make_rows(struct replay *replay, struct stored_fold *stored,
                              const struct segment *segment, struct time_range times)
{
	struct fold *fold = &stored->fold;
	enum table_id table = fold->wanted;
	int64_t end_row = segment->totals.rows[table];
	if (times.from > segment->first_ts) {
		fold_through(replay, stored, position_before(times.from, segment->last));
		fold->first_rows[table] = fold->totals.rows[table];
	}
	struct page *page = page_new(table, (size_t)MAX(end_row - fold->first_rows[table], 0));
	page->first_row = fold->first_rows[table];
	fold->rows = page->rows;
	fold->row_limit = end_row;
	if (times.to < segment->last.ts) {
		fold_through(replay, stored, POSITION_AT_END_OF(times.to));
		fold->row_limit = MIN(fold->totals.rows[table], end_row);
		page_shrink(page, (size_t)MAX(fold->row_limit - page->first_row, 0));
		fold->rows = page->rows;
		if (fold_until_final(replay, stored, segment->last, page))
			return page;
	}
	fold_through(replay, stored, segment->last);
	if (fold->totals.rows[table] != end_row)
		txn_damaged(&stored->snapshot->derived, "a segment");
	return page;
}

static struct page *replay_segment(struct replay *replay, struct snapshot *snapshot,
                                   enum table_id table, enum view_id view, int64_t index,
                                   struct time_range times, bool is_last)
{
	struct segment segment;
	struct stored_fold stored;
	struct fold *fold = &stored.fold;
	load_segment(&snapshot->derived, snapshot->session, view, index, &segment);
	restore_fold(&stored, snapshot, view, index, table);

	/* Any fact that adds a thread or a track changes the ids of those after it. */
	uint32_t kinds =
		views[view]->kinds & (tables[table].kinds | (uint32_t)segment.entity_kinds);
	if (!can_go_on(replay, index, kinds)) {
		replay_close(replay);
		merge_open(&replay->merge, snapshot,
		           &(struct merge_request){
				   .kinds = kinds,
				   .mentioning_kinds = views[view]->mentioning_kinds,
				   .textless_kinds = tables[table].textless_kinds,
				   .after = stored.after,
				   .until = is_last ? segment.last : POSITION_AT_END_OF(INT64_MAX),
				   .pool = views[view]->copies_texts ? NULL : &replay->texts });
		replay->is_open = true;
	}
	struct page *page = make_rows(replay, &stored, &segment, times);
	page->times = times;
	replay->next_index = index + 1;

	page->pool = fold->pool;
	page->fact_texts = replay->texts;
	page->size += pool_size(&page->fact_texts);
	fold->pool = replay->texts = (struct pool){ 0 };
	fold_done(fold);
	if (!is_last && !views[view]->copies_texts)
		merge_copy_open_texts(&replay->merge);
	page_load_patches(page, snapshot, view, index + 1, INT64_MAX);
	return page;
}

struct page *replay_next(struct replay *replay, struct snapshot *snapshot, enum table_id table,
                         enum view_id view, int64_t index)
{
	return replay_segment(replay, snapshot, table, view, index, ALL_TIMES, false);
}

struct page *replay_page(struct snapshot *snapshot, enum table_id table, enum view_id view,
                         int64_t index, struct time_range times)
{
	struct replay replay = { 0 };
	struct page *page = replay_segment(&replay, snapshot, table, view, index, times, true);
	replay_close(&replay);
	return page;
}
