/* Where the stages put what they read: a buffer for each lane, and the sheets. It ships them to the
 * sink in batches. */
#pragma once

#include "pipeline/base/map.h"
#include "pipeline/model/batch.h"
#include "pipeline/model/stats.h"

struct lane {
	struct output *output;
	uint32_t id;
	size_t width;    /* cells in a fact */
	int64_t ordinal; /* of the next fact */
	union cell *rows, *next, *end;
	size_t usual_rows; /* what its recent chunks have needed */
	struct pool pool;  /* every text in a fact must come from here */
};

struct output {
	struct sink *sink;
	struct lane **lanes[FACT_KIND_COUNT][MAX_MACHINES];
	struct lane **busy; /* those with a buffer */
	size_t n_busy;
	size_t n_busy_before; /* at the last drain */
	size_t buffered;      /* bytes */
	struct allowance allowance;
	int64_t earliest_ts, latest_ts; /* of the chunks shipped since the last drain */

	struct map sheets[SHEET_COUNT];
	bool sheet_changed[SHEET_COUNT];
	struct pool pool; /* the texts of the sheets */
	size_t trimmed_pool_size;
	struct map definitions;
	struct pool definition_pool;
	int64_t recheck_from[2]; /* for FACT_RECHECK_ALL and FACT_RECHECK_COUNTERS */

	struct progress progress;
	bool is_ending;
};

void output_init(struct output *output, struct sink *sink);
void output_done(struct output *output);

struct lane *output_new_lane(struct output *output, uint32_t id);

ALWAYS_INLINE struct lane *output_lane(struct output *output, enum fact_kind kind, uint32_t machine,
                                       uint32_t source)
{
	struct lane **lanes = output->lanes[kind][machine];
	if (likely(lanes && lanes[source % MAX_SOURCES]))
		return lanes[source % MAX_SOURCES];
	return output_new_lane(output, lane_id(kind, machine, source));
}

void lane_make_room(struct lane *lane);

ALWAYS_INLINE void *lane_add_cells(struct lane *lane, size_t width, int64_t ts)
{
	if (unlikely(lane->next == lane->end))
		lane_make_room(lane);
	union cell *cells = lane->next;
	int64_t ordinal = lane->ordinal++;
	lane->next = cells + width;
	/* Too many lanes fill at once for the hardware to follow them all. */
	prefetch_rows_after(cells, width);
	*(struct fact *)cells = (struct fact){ ts, ordinal };
	return cells;
}

/* Adds a struct of that tag, whose other columns the caller must all set. This may empty the lane's
 * pool, so add the fact's texts afterwards. */
#define LANE_ADD(lane, tag, ts) \
	((struct tag *)lane_add_cells(lane, sizeof(struct tag) / sizeof(union cell), ts))

/* The sheet, for a caller who is about to change it. */
static inline struct map *output_edit_sheet(struct output *output, enum sheet sheet)
{
	output->sheet_changed[sheet] = true;
	return &output->sheets[sheet];
}

static inline int64_t *output_stat(struct output *output, enum stat_id stat, int64_t index)
{
	return stat_value(output_edit_sheet(output, SHEET_STATS), stat, index);
}

/* Says what a pending text stands for. */
void output_define(struct output *output, int64_t key, const struct text *text);
/* Says that facts from `ts` on now read differently. */
void output_recheck(struct output *output, enum fact_kind recheck, int64_t ts);
/* Records a loss, whose ordinal and cause are filled in here, and counts it under the cause. */
void output_loss(struct output *output, enum stat_id cause, int64_t index, struct loss_fact loss);

/* Frees the texts that rows of the sheets no longer have. Call it between packets only. */
void output_trim_sheets(struct output *output);
/* Ships everything that is buffered. Call it between packets only. */
void output_drain(struct output *output);
