#include "daemon/fleet/tracker.h"

#include <stdlib.h>

#include "daemon/fleet/numbers.h"
#include "daemon/fleet/runs.h"
#include "pipeline/base/hash.h"
#include "sinks/store/memo.h"

struct seen_lane {
	int64_t lane, count;
};
MAP_SHAPE(seen_lane, 1);

int64_t tracker_stamp(const struct session_record *record)
{
	return HASH_OF(record->state, record->packets, record->input_bytes) | 1;
}

void tracker_init(struct tracker *tracker, int64_t destination, int64_t started)
{
	*tracker = (struct tracker){ .destination = destination,
		                     .caught_up_at = started,
		                     .runs = MAP_OF(sent_run),
		                     .lanes = MAP_OF(seen_lane) };
	for (enum table_id table = TABLE_COUNT; table-- > 0;) {
		uint32_t makers = tables[table].class == SHEET ? VIEW_BIT(0) : tables[table].views;
		if (!fleet_table_describe(table, &(struct fleet_table){ 0 }))
			continue;
		for (enum view_id view = 0; view < VIEW_COUNT; view++)
			if (makers & VIEW_BIT(view))
				cursor_init(ARRAY_PUSH(tracker->cursors, tracker->n_cursors), table,
				            view);
	}
}

void tracker_done(struct tracker *tracker)
{
	for (size_t i = 0; i < tracker->n_cursors; i++)
		cursor_done(&tracker->cursors[i]);
	free(tracker->cursors);
	map_done(&tracker->runs);
	map_done(&tracker->lanes);
}

void tracker_pack(const struct tracker *tracker, struct buffer *packed)
{
	number_pack(packed, tracker->destination);
	number_pack(packed, tracker->ended_as);
	number_pack(packed, tracker->is_finished);
	number_pack(packed, tracker->caught_up_at);
	number_pack(packed, tracker->n_expired);
	numbers_pack(&tracker->runs, packed);
	numbers_pack(&tracker->lanes, packed);
	for (size_t i = 0; i < tracker->n_cursors; i++)
		cursor_pack(&tracker->cursors[i], packed);
}

static bool unpack(struct tracker *tracker, struct bytes packed)
{
	int64_t destination;
	bool is_sound =
		number_unpack(&packed, &destination) && destination == tracker->destination &&
		number_unpack(&packed, &tracker->ended_as) &&
		number_unpack(&packed, &tracker->is_finished) &&
		number_unpack(&packed, &tracker->caught_up_at) &&
		number_unpack(&packed, &tracker->n_expired) &&
		numbers_unpack(&tracker->runs, &packed) && numbers_unpack(&tracker->lanes, &packed);
	for (size_t i = 0; is_sound && i < tracker->n_cursors; i++)
		is_sound = cursor_unpack(&tracker->cursors[i], &packed);
	return is_sound && bytes_size(packed) == 0;
}

int tracker_load(struct tracker *tracker, struct session *session, struct error *error)
{
	struct buffer memo = { 0 };
	int64_t started = tracker->caught_up_at;
	if (memo_get(session->store, MEMO_SHIPPED, session->id, &memo, error) > 0 &&
	    !unpack(tracker, buffer_bytes(&memo))) {
		tracker_done(tracker);
		tracker_init(tracker, tracker->destination, started);
	}
	buffer_done(&memo);
	return error->code;
}

static uint32_t kinds_behind_view(enum view_id view)
{
	uint32_t own = views[view]->kinds | views[view]->recheck_kinds;
	return own & DERIVED_KINDS
	               ? own | views[VIEW_SCHED]->kinds | views[VIEW_SCHED]->recheck_kinds
	               : own;
}

int64_t tracker_take_news(struct tracker *tracker, struct reader *reader,
                          const struct session_record *record)
{
	int64_t from[VIEW_COUNT];
	for (size_t view = 0; view < VIEW_COUNT; view++)
		from[view] = tracker->lanes.count ? INT64_MAX : 0;
	int64_t n_facts = 0;
	size_t n_lanes;
	const struct lane_info *lanes = reader_lanes(reader, &n_lanes);
	for (const struct lane_info *info = lanes; info < lanes + n_lanes; info++) {
		struct seen_lane *seen = map_get(&tracker->lanes, KEY(info->lane));
		/* One less, to tell a fact at the last time there is from none. */
		int64_t ts = MIN(reader_earliest_unseen(reader, info, seen->count), INT64_MAX - 1);
		for (enum view_id view = 0; view < VIEW_COUNT; view++)
			if (seen->count < info->span.count &&
			    kinds_behind_view(view) & KIND_BIT(lane_kind(info->lane)))
				from[view] = MIN(from[view], ts);
		seen->count = info->span.count;
		/* That lane goes when a file grows, and a version must never fall. */
		if (info->lane != lane_id(FACT_LOSS, 0, LOSSES_AT_END))
			n_facts += info->span.count;
	}

	int64_t ended_as = record->state == SESSION_LIVE ? 0 : tracker_stamp(record);
	for (size_t i = 0; i < tracker->n_cursors; i++) {
		struct cursor *cursor = &tracker->cursors[i];
		cursor_take_news(cursor, reader, from[cursor->view]);
		if (ended_as && ended_as != tracker->ended_as)
			cursor_redo_if_in_doubt(cursor);
	}
	tracker->ended_as = ended_as;
	tracker->is_finished = false;
	return n_facts;
}
