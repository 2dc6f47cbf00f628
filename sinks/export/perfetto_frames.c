/* Buffer events and FrameTimeline. A frame's start and end are separate events, so one that
 * straddles an edge takes an event from outside the window. */
#include <stdlib.h>

#include "pipeline/views/frames.h"
#include "sinks/export/perfetto_cut.h"

enum { DEQUEUE = 1, QUEUE = 2, ACQUIRE = 4, LATCH = 5, PRESENT = 8 };

#define FRAME_KINDS (KIND_BIT(FACT_BUFFER_EVENT) | KIND_BIT(FACT_TIMELINE))

/* A slice that is open at an edge. */
struct unfinished {
	int64_t ts, table, row;
	int64_t closer; /* a buffer's type of event, or a timeline's cookie */
	int64_t machine;
};
MAP_SHAPE(unfinished, 3);

/* Facts to fetch: those at a time that have a certain id or type. */
struct wanted {
	int64_t ts, which;
};
MAP_SHAPE(wanted, 2);

/* A buffer's way from the app to the display, or with a NULL buffer a layer's latest present. */
struct journey {
	int64_t layer, buffer;
	int64_t start_id; /* of its first event; 0 once it is over */
	int64_t is_latched, awaits_fence, has_started;
};
MAP_SHAPE(journey, 2);

static void write_buffer_event(struct cut *cut, int64_t machine,
                               const struct buffer_event_fact *fact)
{
	enum { FRAME = 1, TYPE, LAYER, LENGTH, BUFFER };
	struct buffer *out =
		begin_packet(cut, machine, SEQUENCE_MAIN, fact->ts, PACKET_GRAPHICS_FRAME);
	size_t event = begin_message(out, 1);
	put_unless_zero(out, FRAME, fact->frame);
	put_unless_null(out, TYPE, fact->type);
	put_text(out, LAYER, fact->layer);
	put_unless_zero(out, LENGTH, fact->dur);
	put_int(out, BUFFER, fact->buffer);
	end_message(out, event);
}

/* Display and surface frames number these fields differently. */
static void put_outcome(struct buffer *out, const struct timeline_fact *fact, bool is_surface)
{
	enum { IS_BUFFER = 11 };
	uint32_t field = is_surface ? 6 : 4;
	float score = (float)fact->jank_score;
	put_int(out, field++, fact->present_type);
	put_int(out, field++, fact->on_time_finish);
	put_int(out, field++, fact->gpu_composition);
	put_int(out, field++, fact->jank_type);
	put_int(out, field, fact->prediction_type);
	put_unless_null(out, IS_BUFFER, fact->is_buffer);
	put_unless_null(out, is_surface ? 12 : 9, fact->jank_severity);
	if (score != 0)
		put_fixed(out, is_surface ? 15 : 11, &score, sizeof(score));
}

static void write_timeline_event(struct cut *cut, int64_t machine, const struct timeline_fact *fact)
{
	enum { DISPLAY_FRAME = 1, SURFACE_FRAME = 3, END = 5 };
	struct buffer *out =
		begin_packet(cut, machine, SEQUENCE_MAIN, fact->ts, PACKET_FRAME_TIMELINE);
	bool is_surface = fact->surface_token != NULL_INT;
	bool is_actual = fact->type == TIMELINE_ACTUAL;
	size_t event = begin_message(out, fact->type == TIMELINE_END ? END
	                                  : is_surface               ? SURFACE_FRAME + is_actual
	                                                             : DISPLAY_FRAME + is_actual);
	uint32_t field = 1;
	put_int(out, field++, fact->cookie);
	if (fact->type != TIMELINE_END) {
		if (is_surface)
			put_int(out, field++, fact->surface_token);
		put_int(out, field++, fact->display_token);
		put_int(out, field++, fact->pid);
		put_text(out, field, fact->layer);
	}
	if (is_actual)
		put_outcome(out, fact, is_surface);
	end_message(out, event);
}

void write_frame_fact(struct cut *cut, uint32_t lane, const void *fact)
{
	if (lane_kind(lane) == FACT_TIMELINE)
		write_timeline_event(cut, lane_machine(lane), fact);
	else
		write_buffer_event(cut, lane_machine(lane), fact);
}

static void note_buffer(void *slices, const void *entry)
{
	const struct shape *shape = &buffer_state_shape;
	int64_t phase_row = *column_named(shape, entry, "phase_row") - 1;
	int64_t gpu_row = *column_named(shape, entry, "gpu_row") - 1;
	int64_t dequeued = *column_named(shape, entry, "dequeue_ts");
	int64_t latched = *column_named(shape, entry, "latch_ts");
	if (phase_row != NO_ROW)
		map_put(slices,
		        &(struct unfinished){ MAX(dequeued, latched), TABLE_FRAME_SLICE, phase_row,
		                              .closer = dequeued >= latched ? QUEUE : PRESENT });
	if (gpu_row != NO_ROW)
		map_put(slices,
		        &(struct unfinished){ *column_named(shape, entry, "queue_ts"),
		                              TABLE_FRAME_SLICE, gpu_row, .closer = ACQUIRE });
}

/* In this view, only a display's track keeps a row. */
static void note_display(void *slices, const void *entry)
{
	const struct track *track = entry;
	if (track->row != NO_ROW)
		map_put(slices, &(struct unfinished){ track->top_ts, TABLE_FRAME_SLICE, track->row,
		                                      .closer = PRESENT });
}

static void note_frame(void *slices, const void *entry)
{
	const struct shape *shape = &open_frame_shape;
	struct unfinished frame = { *column_named(shape, entry, "ts"),
		                    *column_named(shape, entry, "table"),
		                    *column_named(shape, entry, "row"),
		                    *column_named(shape, entry, "cookie"),
		                    *column_named(shape, entry, "machine") };
	if (frame.row != NO_ROW)
		map_put(slices, &frame);
}

/* Calls back in time order, with each slice's final duration, or -1 if nothing later closes it. */
static void visit_unfinished(struct cut *cut, int64_t ts, struct map *wanted,
                             void (*visit)(struct cut *cut, const struct unfinished *slice,
                                           int64_t dur, struct map *wanted))
{
	struct map slices = MAP_OF(unfinished);
	struct moment moment;
	moment_open(&moment, cut->reader, VIEW_FRAMES, ts);
	moment_visit(&moment, LEDGER_BUFFERS, note_buffer, &slices);
	moment_visit(&moment, LEDGER_TRACKS, note_display, &slices);
	moment_visit(&moment, LEDGER_OPEN_FRAMES, note_frame, &slices);
	void **sorted = map_sorted(&slices);
	for (size_t i = 0; i < slices.count; i++) {
		const struct unfinished *slice = sorted[i];
		union cell dur = moment_outcome(&moment, (enum table_id)slice->table, slice->row,
		                                COLUMN_OF(slice_row, dur), INT_CELL(-1));
		visit(cut, slice, dur.integer, wanted);
	}
	free(sorted);
	moment_close(&moment);
	map_done(&slices);
}

/* Before the window facts are wanted by their ids, and after it by their types. */
static void write_facts_at(struct cut *cut, int64_t ts, const struct map *wanted)
{
	bool is_before = ts < cut->since;
	struct merge merge;
	uint32_t lane;
	open_facts(&merge, cut, is_before ? FRAME_KINDS : KIND_BIT(FACT_BUFFER_EVENT), ts, ts);
	for (const void *fact; (fact = merge_next(&merge, &lane));) {
		int64_t which = is_before ? fact_row_id(lane, fact, 0)
		                          : ((const struct buffer_event_fact *)fact)->type;
		if (!map_find(wanted, KEY(ts, which)))
			continue;
		union cell copy[SHAPE_MAX_COLUMNS];
		memcpy(copy, fact, shape_row_size(fact_types[lane_kind(lane)].shape));
		copy[COLUMN_OF(fact, ts)].integer = carried_start(cut, ts);
		write_frame_fact(cut, lane, copy);
	}
	merge_close(&merge);
}

static void write_wanted(struct cut *cut, struct map *wanted)
{
	void **sorted = map_sorted(wanted);
	for (size_t i = 0; i < wanted->count; i++) {
		int64_t ts = ((const struct wanted *)sorted[i])->ts;
		if (i == 0 || ts != ((const struct wanted *)sorted[i - 1])->ts)
			write_facts_at(cut, ts, wanted);
	}
	free(sorted);
	map_done(wanted);
}

/* What never ends has mostly lost its end, and is left out unless it is recent. Recent phases come
 * with their journeys. */
static void want_opener(struct cut *cut, const struct unfinished *slice, int64_t dur,
                        struct map *wanted)
{
	bool is_recent = cut->since - slice->ts <= CUT_MARGIN_NS;
	union cell row[SHAPE_MAX_COLUMNS];
	if (!(is_recent ? slice->table != TABLE_FRAME_SLICE : dur >= 0) ||
	    !find_by_number(cut, (enum table_id)slice->table, slice->ts, slice->row, row))
		return;
	int64_t id = row[COLUMN_OF(slice_row, id)].integer;
	map_get(wanted, KEY(slice->ts, row_id(row_id_lane(id), row_id_ordinal(id), 0)));
}

static struct journey *journey_of(struct map *journeys, uint32_t lane,
                                  const struct buffer_event_fact *fact, int64_t buffer)
{
	int64_t layer = HASH_OF(lane_machine(lane),
	                        fact->layer && fact->layer->size ? text_hash(fact->layer) : 0);
	return map_get(journeys, KEY(layer, buffer));
}

static void follow_journey(struct map *journeys, uint32_t lane,
                           const struct buffer_event_fact *fact)
{
	struct journey *journey = journey_of(journeys, lane, fact, fact->buffer);
	int64_t id = fact_row_id(lane, fact, 0);
	bool is_step = fact->type == QUEUE || fact->type == ACQUIRE || fact->type == LATCH;
	if (fact->type == DEQUEUE)
		*journey = (struct journey){ journey->layer, journey->buffer, .start_id = id };
	else if (is_step && !journey->start_id)
		journey->start_id = id;
	journey->is_latched = fact->type == LATCH || (journey->is_latched && fact->type != QUEUE);
	if (fact->type == QUEUE || fact->type == ACQUIRE)
		journey->awaits_fence = fact->type == QUEUE;
	if (fact->type != PRESENT)
		return;
	if (journey->is_latched && !journey->awaits_fence)
		*journey = (struct journey){ journey->layer, journey->buffer, .start_id = 0 };
	journey_of(journeys, lane, fact, NULL_INT)->start_id = id;
}

/* A present's latencies need every event of its frame, and not only those that opened a phase. */
static void carry_journeys(struct cut *cut)
{
	struct map journeys = MAP_OF(journey);
	struct merge merge;
	uint32_t lane;
	const struct buffer_event_fact *fact;
	open_facts(&merge, cut, KIND_BIT(FACT_BUFFER_EVENT), cut->since - CUT_MARGIN_NS, cut->edge);
	while ((fact = (const void *)merge_next(&merge, &lane)))
		follow_journey(&journeys, lane, fact);
	merge_close(&merge);
	open_facts(&merge, cut, KIND_BIT(FACT_BUFFER_EVENT), cut->since - CUT_MARGIN_NS, cut->edge);
	while ((fact = (const void *)merge_next(&merge, &lane))) {
		int64_t id = fact_row_id(lane, fact, 0);
		struct journey *journey = journey_of(&journeys, lane, fact, fact->buffer);
		journey->has_started |= id == journey->start_id;
		if (journey->has_started || saturating_add(fact->ts, fact->dur) > cut->since ||
		    id == journey_of(&journeys, lane, fact, NULL_INT)->start_id)
			write_frame_fact(cut, lane, fact);
	}
	merge_close(&merge);
	map_done(&journeys);
}

void carry_frames(struct cut *cut)
{
	struct map wanted = MAP_OF(wanted);
	visit_unfinished(cut, cut->since, &wanted, want_opener);
	write_wanted(cut, &wanted);
	carry_journeys(cut);
}

static void close_unfinished(struct cut *cut, const struct unfinished *slice, int64_t dur,
                             struct map *wanted)
{
	int64_t end = slice->ts + dur;
	bool is_phase = slice->table == TABLE_FRAME_SLICE;
	/* An idle layer's phase can last for hours, which would dwarf the window. */
	if (dur < 0 || (is_phase && end - cut->limit > CUT_MARGIN_NS))
		return;
	if (is_phase)
		map_get(wanted, KEY(end, slice->closer));
	else
		write_timeline_event(cut, slice->machine,
		                     &(struct timeline_fact){ .ts = end,
		                                              .type = TIMELINE_END,
		                                              .cookie = slice->closer });
}

void finish_frames(struct cut *cut)
{
	struct map wanted = MAP_OF(wanted);
	visit_unfinished(cut, cut->limit, &wanted, close_unfinished);
	write_wanted(cut, &wanted);
}
