#include "pipeline/views/tracks.h"

#define MAX_DEPTH 512
/* Past this many, the last track of a group takes every slice, overlapping or not. */
#define MAX_GROUP_TRACKS 256

SHAPE_DEFINE(track, TRACK_COLUMNS, 1);
SHAPE_DEFINE(enclosing_slice, ENCLOSING_SLICE_COLUMNS, 2);

struct track_row track_describe(int64_t machine, const struct text *type, const struct text *name)
{
	struct track_row row;
	row_set_null(&track_row_shape, &row);
	row.machine_id = machine;
	row.type = type;
	row.name = name;
	return row;
}

static int64_t next_track_id(const struct fold *fold)
{
	return entity_id(TABLE_TRACK, fold->view, fold_next_row(fold, TABLE_TRACK));
}

struct track *track_add(struct fold *fold, int64_t key, struct track_row *row)
{
	struct track *track = ledger_get(fold, LEDGER_TRACKS, &key);
	track->id = next_track_id(fold);
	track->row = NO_ROW;
	row->dimension_arg_set_id = untimed_arg_set_id(TABLE_TRACK, track->id);
	fold_add_entity(fold, TABLE_TRACK, row);
	return track;
}

struct track *track_free_in_group(struct fold *fold, int64_t group, int64_t ts, int64_t *index)
{
	for (*index = 0;; ++*index) {
		struct track *track = track_find(fold, wrapping_add(group, *index));
		if (!track || track->depth == 0 || track->top_end <= ts)
			return track;
		if (*index == MAX_GROUP_TRACKS - 1) {
			track->depth = 0;
			return track;
		}
	}
}

struct track *track_add_to_group(struct fold *fold, int64_t group, int64_t index,
                                 struct track_row *row)
{
	row->track_group_id = index == 0 ? next_track_id(fold) : track_find(fold, group)->id;
	row->_lane = index;
	return track_add(fold, wrapping_add(group, index), row);
}

static void pop(struct fold *fold, struct track *track)
{
	if (--track->depth == 0)
		return;
	const int64_t *key = KEY(track->id, track->depth);
	const struct enclosing_slice *outer = ledger_get(fold, LEDGER_ENCLOSING, key);
	track->top_id = outer->id;
	track->top_ts = outer->ts;
	track->top_end = outer->end;
	ledger_remove(fold, LEDGER_ENCLOSING, key);
}

static void push(struct fold *fold, struct track *track, int64_t id, int64_t ts, int64_t end)
{
	if (track->depth > 0)
		map_put(fold_map(fold, LEDGER_ENCLOSING),
		        &(struct enclosing_slice){ track->id, track->depth, track->top_id,
		                                   track->top_ts, track->top_end });
	track->depth++;
	track->top_id = id;
	track->top_ts = ts;
	track->top_end = end;
}

/* A slice does not include its end, except that instants at one time stack on each other. */
static bool top_has_ended(const struct track *track, int64_t ts, int64_t dur)
{
	return track->top_end <= ts && !(dur == 0 && track->top_ts == ts);
}

struct slice_row open_slice(struct fold *fold, const struct track *track, int64_t id, int64_t ts)
{
	fold_extend_bounds(fold, ts, ts);
	return (struct slice_row){ .id = id,
		                   .ts = ts,
		                   .dur = -1,
		                   .track_id = track->id,
		                   .parent_id = NULL_INT,
		                   .arg_set_id = id };
}

bool track_place(struct fold *fold, struct track *track, uint32_t lane, const void *fact,
                 int64_t dur, struct slice_row *slice)
{
	int64_t ts = ((const struct fact *)fact)->ts;
	int64_t end = saturating_add(ts, dur);
	if (dur < 0) {
		fold_lose(fold, STAT_slice_negative_duration, lane, fact);
		return false;
	}
	while (track->depth > 0 && top_has_ended(track, ts, dur))
		pop(fold, track);
	if (track->depth >= MAX_DEPTH || (track->depth > 0 && end > track->top_end)) {
		fold_lose(fold,
		          track->depth >= MAX_DEPTH ? STAT_slice_max_depth_exceeded
		                                    : STAT_slice_drop_overlapping_complete_event,
		          lane, fact);
		return false;
	}
	int64_t id = fact_row_id(lane, fact, 0);
	*slice = (struct slice_row){ .id = id,
		                     .ts = ts,
		                     .dur = dur,
		                     .track_id = track->id,
		                     .depth = track->depth,
		                     .parent_id = track->depth > 0 ? track->top_id : NULL_INT,
		                     .arg_set_id = id };
	push(fold, track, id, ts, end);
	fold_extend_bounds(fold, ts, end);
	return true;
}

void *fold_add_slice(struct fold *fold, enum table_id table, const struct slice_row *slice)
{
	void *row = fold_add(fold, table);
	if (!row)
		return NULL;
	memcpy(row, fold->null_row, shape_row_size(tables[table].shape));
	return memcpy(row, slice, sizeof(*slice));
}

void close_slice(struct fold *fold, enum table_id table, int64_t row, int64_t start, int64_t end)
{
	fold_amend(fold, table, row, COLUMN_OF(slice_row, dur), INT_CELL(end - start));
	fold_extend_bounds(fold, start, end);
}
