/* Reads many lanes as one run of facts in time order. A lane's block is opened only when its turn
 * comes, and its rows are unpacked a few at a time. */
#pragma once

#include "sinks/store/snapshot.h"

/* A fact's place in the one order that every fold uses. */
struct position {
	int64_t ts, lane, ordinal;
};

#define POSITION_START ((struct position){ -1, 0, 0 })
/* After every fact at that time. */
#define POSITION_AT_END_OF(ts) ((struct position){ (ts), INT64_MAX, INT64_MAX })

/* The end of the facts before `limit`, or `last` if that comes first. */
static inline struct position position_before(int64_t limit, struct position last)
{
	return limit > last.ts ? last : POSITION_AT_END_OF(limit - 1);
}

struct merge_request {
	uint32_t kinds;
	uint32_t mentioning_kinds; /* of those, the ones to read no further than their process */
	uint32_t textless_kinds;   /* and the ones whose texts are to read as NULL */
	const uint32_t *only_lane; /* or NULL */
	struct position after;
	struct position until; /* inclusive */
	/* Where texts go to outlive their facts. If NULL, they last until the next fact is taken.
	 */
	struct pool *pool;
};

struct lane_cursor {
	const union cell *row, *end; /* unpacked and not taken yet */
	uint32_t width;
	uint32_t lane;
	int64_t ts; /* of the next fact, or at most that; -1 once there is none */
	struct lane_blocks *blocks;
};

/* A tournament tree picks the next lane. Each key is | ts - base | the cursor's index |, so one
 * comparison also settles ties. */
struct merge {
	uint64_t *tree; /* the root is 1, and the leaves start at n_leaves */
	size_t n_leaves;
	unsigned index_bits;
	int64_t base;
	uint64_t horizon; /* a larger ts - base does not fit in a key */
	struct lane_cursor *cursors;
	size_t n_cursors;
	struct merge_request request;
	struct snapshot *snapshot;
};

void merge_open(struct merge *merge, struct snapshot *snapshot,
                const struct merge_request *request);
void merge_close(struct merge *merge);
/* After the request's pool has been taken away and emptied: fills it with the texts of the facts
 * still to come from the open blocks. The old texts must still be there. */
void merge_copy_open_texts(struct merge *merge);

/* Makes the winner ready. Returns false at the end, or on a failure, which the snapshot then has.
 */
bool merge_prepare(struct merge *merge);

/* Below, `depth` is the merge's index_bits. Where it is a constant, the loops unroll. */

ALWAYS_INLINE uint64_t merge_key(const struct merge *merge, unsigned depth, int64_t ts,
                                 size_t index)
{
	return MIN((uint64_t)(ts - merge->base), merge->horizon) << depth | index;
}

/* Returns the key that then wins. */
ALWAYS_INLINE uint64_t merge_set_key(struct merge *merge, unsigned depth, size_t index,
                                     uint64_t key)
{
	uint64_t *tree = merge->tree;
	size_t node = ((size_t)1 << depth) + index;
#pragma GCC unroll 6
	for (unsigned level = 0; level < depth; level++, node /= 2) {
		tree[node] = key;
		key = MIN(key, tree[node ^ 1]);
	}
	return tree[1] = key;
}

/* A winning key below this needs no merge_prepare(), so long as its cursor has a row. */
ALWAYS_INLINE uint64_t merge_ready_below(const struct merge *merge)
{
	return merge_key(merge, merge->index_bits, MAX(merge->request.until.ts, merge->base), 0);
}

ALWAYS_INLINE struct lane_cursor *merge_cursor(const struct merge *merge, unsigned depth,
                                               uint64_t key)
{
	return &merge->cursors[key & (((size_t)1 << depth) - 1)];
}

/* Takes the ready winner's fact, and makes *key the next winner's. */
ALWAYS_INLINE const struct fact *merge_take(struct merge *merge, unsigned depth, uint64_t *key)
{
	size_t index = *key & (((size_t)1 << depth) - 1);
	struct lane_cursor *cursor = &merge->cursors[index];
	const union cell *row = cursor->row;
	const union cell *next = cursor->row = row + cursor->width;
	if (likely(next != cursor->end)) {
		int64_t ts = cursor->ts = next->integer;
		*key = merge_set_key(merge, depth, index, merge_key(merge, depth, ts, index));
	}
	return (const void *)row;
}

/* NULL where merge_prepare() would return false. */
const struct fact *merge_next(struct merge *merge, uint32_t *lane);
