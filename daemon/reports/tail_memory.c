#include "daemon/reports/tail_memory.h"

#define BITMAP_WORDS 4
#define IDS_PER_BITMAP ((int64_t)BITMAP_WORDS * 64)
#define MAX_BITMAPS 32768

/* Each is a count of the lane's facts. */
struct lane_marks {
	int64_t lane;
	int64_t ignored, forgotten, seen;
};
MAP_SHAPE(lane_marks, 1);

struct id_bitmap {
	int64_t lane, index;
	int64_t last_ts;
	uint64_t words[BITMAP_WORDS];
};
MAP_SHAPE(id_bitmap, 2);

void tail_memory_init(struct tail_memory *memory)
{
	*memory = (struct tail_memory){ MAP_OF(lane_marks), MAP_OF(id_bitmap), -1, -1 };
}

void tail_memory_done(struct tail_memory *memory)
{
	map_done(&memory->lanes);
	map_done(&memory->bitmaps);
}

void tail_memory_ignore_stored(struct tail_memory *memory, struct reader *reader)
{
	size_t count;
	const struct lane_info *lanes = reader_lanes(reader, &count);
	for (size_t i = 0; i < count; i++) {
		struct lane_marks *marks = map_get(&memory->lanes, KEY(lanes[i].lane));
		marks->ignored = marks->seen = lanes[i].span.count;
	}
	memory->derived_until = reader_bounds(reader).end_ts;
}

int64_t tail_memory_take_news(struct tail_memory *memory, struct reader *reader, uint32_t kinds)
{
	size_t count;
	const struct lane_info *lanes = reader_lanes(reader, &count);
	int64_t earliest = INT64_MAX;
	for (size_t i = 0; i < count; i++) {
		if (!(kinds & KIND_BIT(lane_kind(lanes[i].lane))))
			continue;
		struct lane_marks *marks = map_get(&memory->lanes, KEY(lanes[i].lane));
		int64_t ts = reader_earliest_unseen(reader, &lanes[i], marks->seen);
		earliest = MIN(earliest, ts);
		marks->seen = lanes[i].span.count;
	}
	return earliest;
}

static bool is_behind_marks(const struct tail_memory *memory, int64_t id, int64_t ts)
{
	/* Sweeps make these facts, so they have no order of arrival. */
	if (KIND_BIT(lane_kind(row_id_lane(id))) & DERIVED_KINDS)
		return ts <= memory->derived_until;
	const struct lane_marks *marks = map_find(&memory->lanes, KEY(row_id_lane(id)));
	int64_t ordinal = row_id_ordinal(id);
	return marks && (ordinal < marks->ignored ||
	                 (ordinal < marks->forgotten && ts <= memory->forgotten_until));
}

bool tail_memory_claim(struct tail_memory *memory, int64_t id, int64_t ts)
{
	if (is_behind_marks(memory, id, ts))
		return false;
	int64_t place = id >> LANE_BITS;
	struct id_bitmap *bitmap =
		map_get(&memory->bitmaps, KEY(row_id_lane(id), place / IDS_PER_BITMAP));
	uint64_t *word = &bitmap->words[place / 64 % BITMAP_WORDS];
	uint64_t bit = UINT64_C(1) << place % 64;
	if (*word & bit)
		return false;
	*word |= bit;
	bitmap->last_ts = MAX(bitmap->last_ts, ts);
	return true;
}

void tail_memory_trim(struct tail_memory *memory, int64_t until)
{
	/* Moving the bound back would make forgotten rows new again. */
	if (memory->bitmaps.count < MAX_BITMAPS || until < memory->forgotten_until)
		return;
	memory->forgotten_until = until;
	struct lane_marks *marks;
	MAP_FOREACH(marks, &memory->lanes)
		marks->forgotten = marks->seen;
	struct map kept = MAP_OF(id_bitmap);
	const struct id_bitmap *bitmap;
	MAP_FOREACH(bitmap, &memory->bitmaps) {
		if (bitmap->last_ts > until)
			map_put(&kept, bitmap);
		else if (KIND_BIT(lane_kind((uint32_t)bitmap->lane)) & DERIVED_KINDS)
			memory->derived_until = MAX(memory->derived_until, bitmap->last_ts);
	}
	map_done(&memory->bitmaps);
	memory->bitmaps = kept;
}
