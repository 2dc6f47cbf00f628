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

static inline uint64_t merge_key(const struct merge *merge, int64_t ts, size_t index)
{
	return MIN((uint64_t)(ts - merge->base), merge->horizon) << merge->index_bits | index;
}

static inline void merge_set_key(struct merge *merge, size_t index, uint64_t key)
{
	uint64_t *tree = merge->tree;
	for (size_t node = merge->n_leaves + index; node > 1; node /= 2) {
		tree[node] = key;
		key = MIN(key, tree[node ^ 1]);
	}
	tree[1] = key;
}

static inline const struct fact *merge_next(struct merge *merge, uint32_t *lane)
{
	size_t index = merge->tree[1] & (merge->n_leaves - 1);
	struct lane_cursor *cursor = &merge->cursors[index];
	if (unlikely(merge->tree[1] >> merge->index_bits >= merge->horizon ||
	             cursor->row == cursor->end || cursor->ts >= merge->request.until.ts)) {
		if (!merge_prepare(merge))
			return NULL;
		index = merge->tree[1] & (merge->n_leaves - 1);
		cursor = &merge->cursors[index];
	}
	const struct fact *fact = (const void *)cursor->row;
	*lane = cursor->lane;
	cursor->row += cursor->width;
	if (likely(cursor->row != cursor->end)) {
		cursor->ts = cursor->row->integer;
		merge_set_key(merge, index, merge_key(merge, cursor->ts, index));
	}
	return fact;
}
