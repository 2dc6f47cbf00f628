#include "sinks/store/merge.h"

#include <errno.h>
#include <stdlib.h>

#define ROWS_AT_A_TIME 128
#define MAX_KEPT_TEXT_MIB 512
#define FINISHED UINT64_MAX

struct lane_blocks {
	struct record next; /* found, but not opened yet */
	bool has_next;
	struct block_reader reader;
	struct pool pool;
	union cell *rows;
};

static int compare_to(const struct lane_cursor *cursor, const union cell *row,
                      const struct position *position)
{
	const struct fact *fact = (const void *)row;
	if (fact->ts != position->ts)
		return fact->ts < position->ts ? -1 : 1;
	if (cursor->lane != position->lane)
		return cursor->lane < position->lane ? -1 : 1;
	return (fact->ordinal > position->ordinal) - (fact->ordinal < position->ordinal);
}

static void release(struct lane_blocks *blocks)
{
	block_reader_done(&blocks->reader);
	pool_done(&blocks->pool);
	free(blocks->rows);
	blocks->rows = NULL;
}

static void find_block(struct merge *merge, struct lane_cursor *cursor, struct key from)
{
	struct txn *txn = snapshot_txn_for(merge->snapshot, cursor->lane);
	struct lane_blocks *blocks = cursor->blocks;
	size_t prefix_size = lane_key(0, RECORD_BLOCK, 0).size;
	size_t n_rows;
	int64_t first_ts = 0;
	blocks->has_next =
		txn_seek(txn, from, prefix_size, &blocks->next) &&
		(block_peek(blocks->next.value, &n_rows, &first_ts) || txn_damaged(txn, "a block"));
	cursor->ts = blocks->has_next ? MAX(first_ts, cursor->ts) : -1;
}

static void open_block(struct merge *merge, struct lane_cursor *cursor)
{
	struct lane_blocks *blocks = cursor->blocks;
	struct resolver resolver = snapshot_resolver(merge->snapshot);
	struct pool *pool = merge->request.pool ? merge->request.pool : &blocks->pool;
	if (merge->request.textless_kinds & KIND_BIT(lane_kind(cursor->lane)))
		pool = NULL;
	blocks->has_next = false;
	blocks->rows = xmalloc(ROWS_AT_A_TIME * cursor->width * sizeof(union cell));
	if (!block_open(&blocks->reader, &merge->snapshot->packer,
	                fact_types[lane_kind(cursor->lane)].shape, cursor->width,
	                blocks->next.value, pool, &resolver))
		txn_damaged(&merge->snapshot->facts, "a block");
	if (merge->request.pool && pool_size(merge->request.pool) > MAX_KEPT_TEXT_MIB * MIB)
		error_set(merge->snapshot->error, -ENOMEM,
		          "a few thousand events in a row have more than %d MiB of names and args; "
		          "ask about other times",
		          MAX_KEPT_TEXT_MIB);
	block_skip_below(&blocks->reader, merge->request.after.ts);
}

/* Takes one step towards the cursor's next fact. */
static void refill(struct merge *merge, struct lane_cursor *cursor)
{
	struct lane_blocks *blocks = cursor->blocks;
	if (blocks->has_next)
		open_block(merge, cursor);
	size_t count = block_read(&blocks->reader, blocks->rows, ROWS_AT_A_TIME);
	if (count == 0) {
		release(blocks);
		find_block(merge, cursor, key_with(blocks->next.key, 0, 1));
		return;
	}
	cursor->row = blocks->rows;
	cursor->end = blocks->rows + count * cursor->width;
	if (compare_to(cursor, cursor->end - cursor->width, &merge->request.after) <= 0)
		cursor->row = cursor->end;
	while (cursor->row != cursor->end &&
	       compare_to(cursor, cursor->row, &merge->request.after) <= 0)
		cursor->row += cursor->width;
	if (cursor->row != cursor->end)
		cursor->ts = cursor->row->integer;
}

static uint64_t key_of(const struct merge *merge, size_t index)
{
	int64_t ts = index < merge->n_cursors ? merge->cursors[index].ts : -1;
	return ts < 0 ? FINISHED : merge_key(merge, merge->index_bits, ts, index);
}

/* Counts times from the earliest cursor's. */
static void rebuild(struct merge *merge)
{
	merge->base = INT64_MAX;
	for (size_t i = 0; i < merge->n_cursors; i++)
		if (merge->cursors[i].ts >= 0)
			merge->base = MIN(merge->base, merge->cursors[i].ts);
	for (size_t i = 0; i < merge->n_leaves; i++)
		merge->tree[merge->n_leaves + i] = key_of(merge, i);
	for (size_t node = merge->n_leaves - 1; node > 0; node--)
		merge->tree[node] = MIN(merge->tree[2 * node], merge->tree[2 * node + 1]);
}

bool merge_prepare(struct merge *merge)
{
	while (merge->tree[1] != FINISHED && merge->snapshot->error->code == 0) {
		size_t index = merge->tree[1] & (merge->n_leaves - 1);
		struct lane_cursor *cursor = &merge->cursors[index];
		if (merge->tree[1] >> merge->index_bits >= merge->horizon) {
			rebuild(merge);
		} else if (cursor->ts > merge->request.until.ts) {
			return false;
		} else if (cursor->row == cursor->end) {
			refill(merge, cursor);
			merge_set_key(merge, merge->index_bits, index, key_of(merge, index));
		} else {
			return compare_to(cursor, cursor->row, &merge->request.until) <= 0;
		}
	}
	return false;
}

const struct fact *merge_next(struct merge *merge, uint32_t *lane)
{
	if (!merge_prepare(merge))
		return NULL;
	uint64_t key = merge->tree[1];
	*lane = merge_cursor(merge, merge->index_bits, key)->lane;
	return merge_take(merge, merge->index_bits, &key);
}

static void add_lane(struct merge *merge, uint32_t lane)
{
	const struct merge_request *request = &merge->request;
	enum fact_kind kind = lane_kind(lane);
	if (!(request->kinds & KIND_BIT(kind)) ||
	    (request->only_lane && lane != *request->only_lane))
		return;
	struct lane_cursor cursor = { .lane = lane, .ts = MAX(request->after.ts, 0) };
	cursor.width = (uint32_t)(request->mentioning_kinds & KIND_BIT(kind)
	                                  ? mention_width(kind)
	                                  : fact_types[kind].shape->n_columns);
	cursor.blocks = xcalloc(1, sizeof(*cursor.blocks));
	find_block(merge, &cursor, block_key(merge->snapshot->session, lane, cursor.ts, 0));
	if (cursor.ts >= 0 && cursor.ts <= request->until.ts)
		*ARRAY_PUSH(merge->cursors, merge->n_cursors) = cursor;
	else
		free(cursor.blocks);
}

void merge_open(struct merge *merge, struct snapshot *snapshot, const struct merge_request *request)
{
	*merge = (struct merge){ .request = *request, .snapshot = snapshot, .index_bits = 1 };
	/* In order of lane. The loss lane alone comes after the last of these, and never with it.
	 */
	add_lane(merge, lane_id(FACT_PROCESS_START, 0, 0));
	for (const struct lane_info *info = snapshot->lanes;
	     info < snapshot->lanes + snapshot->n_lanes; info++)
		if (info->span.last_ts >= request->after.ts &&
		    info->span.first_ts <= request->until.ts)
			add_lane(merge, info->lane);
	add_lane(merge, lane_id(FACT_PROCESS_END, 0, 0));
	while ((size_t)1 << merge->index_bits < merge->n_cursors)
		merge->index_bits++;
	merge->n_leaves = (size_t)1 << merge->index_bits;
	merge->horizon = (FINISHED >> merge->index_bits) - 1;
	merge->cursors = xrealloc(merge->cursors, merge->n_leaves * sizeof(*merge->cursors));
	merge->tree = xmalloc(2 * merge->n_leaves * sizeof(*merge->tree));
	rebuild(merge);
}

void merge_copy_open_texts(struct merge *merge)
{
	for (struct lane_cursor *cursor = merge->cursors;
	     cursor < merge->cursors + merge->n_cursors; cursor++) {
		struct lane_blocks *blocks = cursor->blocks;
		if (!blocks->rows)
			continue;
		struct shape shape = { fact_types[lane_kind(cursor->lane)].shape->columns,
			               cursor->width, 0 };
		block_move_texts(&blocks->reader, &shape, merge->request.pool);
		for (const union cell *row = cursor->row; row != cursor->end; row += cursor->width)
			row_move_texts(&shape, blocks->rows + (row - blocks->rows),
			               merge->request.pool);
	}
}

void merge_close(struct merge *merge)
{
	for (size_t i = 0; i < merge->n_cursors; i++) {
		release(merge->cursors[i].blocks);
		free(merge->cursors[i].blocks);
	}
	free(merge->cursors);
	free(merge->tree);
}
