/* Tracks, and the placing of slices on them. A track is known by a hash of what identifies it. */
#pragma once

#include "pipeline/base/hash.h"
#include "pipeline/views/fold.h"

/* clang-format off */
#define TRACK_COLUMNS(X) \
	X(INT, key) \
	X(INT, id) \
	X(INT, depth) /* how many slices have not ended yet, the innermost being the next three */ \
	X(INT, top_id) \
	X(INT, top_ts) \
	X(INT, top_end) \
	X(INT, row) /* the rest are a counter's: its latest row and sample, and how it is tallied */ \
	X(INT, sampled_at) \
	X(REAL, value) /* 0 if it looks backward */ \
	X(INT, run) \
	X(INT, looks_backward) \
	X(INT, has_few_values, .coding = JOINT)
SHAPE_DECLARE(track, TRACK_COLUMNS);

#define ENCLOSING_SLICE_COLUMNS(X) \
	X(INT, track_id) X(INT, depth) X(INT, id) X(INT, ts) X(INT, end)
SHAPE_DECLARE(enclosing_slice, ENCLOSING_SLICE_COLUMNS);
/* clang-format on */

/* The first word of each key, so that tracks of different types never share one. */
enum track_type {
	TRACK_RENDER_STAGE,
	TRACK_SUBMIT,
	TRACK_GPU_LOG,
	TRACK_BUFFER,
	TRACK_TIMELINE,
	TRACK_LEVEL,
	TRACK_GPU_COUNTER,
	TRACK_VULKAN_TOTAL,
};

ALWAYS_INLINE struct track *track_find(struct fold *fold, int64_t key)
{
	return ledger_find(fold, LEDGER_TRACKS, &key);
}

/* A row for track_add(), NULL in the other columns. */
struct track_row track_describe(int64_t machine, const struct text *type, const struct text *name);
struct track *track_add(struct fold *fold, int64_t key, struct track_row *row);

/* A group of tracks takes slices that may overlap, each on the first track that is free. Returns
 * NULL if there is none: pass `index` to track_add_to_group() then. */
struct track *track_free_in_group(struct fold *fold, int64_t group, int64_t ts, int64_t *index);
struct track *track_add_to_group(struct fold *fold, int64_t group, int64_t index,
                                 struct track_row *row);

/* Places a slice whose duration is known, filling in all of `slice` but its name. Returns false,
 * having recorded the loss, if it cannot stand there. */
bool track_place(struct fold *fold, struct track *track, uint32_t lane, const void *fact,
                 int64_t dur, struct slice_row *slice);

/* A slice at depth 0 that is still open. */
struct slice_row open_slice(struct fold *fold, const struct track *track, int64_t id, int64_t ts);

/* Like fold_add(), for a table of slices. The row's other columns are NULL. */
void *fold_add_slice(struct fold *fold, enum table_id table, const struct slice_row *slice);
void close_slice(struct fold *fold, enum table_id table, int64_t row, int64_t start, int64_t end);
