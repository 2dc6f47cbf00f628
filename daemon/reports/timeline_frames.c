/* A track for each layer, with the frames of the frames report, and where the time of the longest
 * went. With too many frames, a span's values are their lengths. */
#include <stdlib.h>

#include "daemon/reports/frames.h"
#include "daemon/reports/timeline.h"

/* Each costs a read of its thread states, which is little only if the window is short. */
#define MOST_SPLITS "2000"
#define MOST_SPLITS_IF_LONG "50"

/* clang-format off */
#define DRAWN_FRAME_COLUMNS(X) \
	X(INT, track) X(INT, offset_ns) X(INT, dur_ns) X(INT, frame) X(INT, flaw_text) \
	X(INT, jank_type_text)
SHAPE(drawn_frame, DRAWN_FRAME_COLUMNS, 0);

/* The report has the numbers under the same names. */
#define SPLIT_COLUMNS(X) \
	X(INT, offset_ns) X(TEXT, cause) X(INT, dur_ns) X(INT, frame) X(INT, pid) X(INT, overrun_ns) \
	X(INT, running_ns) X(INT, runnable_ns) X(INT, blocked_ns) X(INT, sleeping_ns) X(INT, gpu_ns)
SHAPE(drawn_split, SPLIT_COLUMNS, 0);
/* clang-format on */

struct late_end {
	int64_t ts;
};
MAP_SHAPE(late_end, 1);

struct frames {
	struct timeline *timeline;
	struct window window;
	struct map late_ends; /* of the frames that begin in time, but end after the window */
	struct report_sink sink;
	const struct column *const *columns;
	size_t n_columns;
};

static const struct text *flaw_of(const struct selected_frame *selected)
{
	if (selected->frame.flags & FRAME_DROPPED)
		return TEXT("dropped");
	if (selected->frame.flags & (FRAME_SELF_JANK | FRAME_OTHER_JANK))
		return TEXT("janky");
	return selected->is_stutter ? TEXT("stutter") : NULL;
}

static void take_frame(void *context, const struct selected_frame *selected)
{
	struct frames *self = context;
	struct timeline *timeline = self->timeline;
	const struct frame *frame = &selected->frame;
	struct drawn_track *track =
		frame_start(frame) < self->window.limit
			? timeline_track(timeline, PART_FRAMES, selected->layer->key, frame->upid)
			: NULL;
	if (!track)
		return;
	bool is_timeline = frame->source == FROM_TIMELINE;
	if (!track->row.kind) {
		const struct text *process = timeline_give_process(timeline, track, frame->upid);
		track->row.kind = is_timeline ? TEXT("frames") : TEXT("presents");
		timeline_name_track(
			timeline, track, "Frames ",
			frame->layer ? pool_add(&timeline->text_pool, layer_base_name(frame->layer))
				     : process,
			frame->machine);
	}
	if (timeline->parts[PART_FRAMES].resolution_ns) {
		timeline_add_interval(timeline, track, frame_start(frame), frame->end,
		                      (double)frame->dur);
		return;
	}
	struct drawn_frame row = { track->row.track, frame_start(frame) - self->window.since,
		                   frame->dur, frame->number, .jank_type_text = NULL_INT };
	row.flaw_text = timeline_text(timeline, flaw_of(selected));
	if (is_timeline)
		row.jank_type_text =
			timeline_text(timeline, spell_jank(&timeline->text_pool, frame->jank));
	timeline_row(timeline, &row);
}

static void send_frames_ending_in(struct frames *self, struct window window)
{
	struct timeline *timeline = self->timeline;
	struct frame_selection selection;
	timeline->report->window = window;
	frames_select(&selection, timeline->report);
	int64_t count = 0;
	const struct layer *layer;
	MAP_FOREACH(layer, &selection.layers)
		count += layer->n_inside;
	if (count > timeline->detail && window.since == self->window.since)
		timeline_coarsen(timeline, PART_FRAMES);
	frames_visit(&selection, take_frame, self);
	timeline->report->window = self->window;
	frames_done(&selection);
}

static void take_columns(struct report_sink *sink, const struct column *const *columns,
                         size_t count)
{
	struct frames *self = CONTAINER_OF(sink, struct frames, sink);
	self->columns = columns;
	self->n_columns = count;
}

static bool take_split(struct report_sink *sink, const union cell *cells)
{
	struct frames *self = CONTAINER_OF(sink, struct frames, sink);
	struct drawn_split split = { 0 };
	for (size_t i = 0; i < self->n_columns; i++) {
		int column = shape_find(&drawn_split_shape, self->columns[i]->name);
		if (column >= 0)
			((union cell *)&split)[column] = cells[i];
		else if (strcmp(self->columns[i]->name, "ts") == 0)
			split.offset_ns = cells[i].integer - self->window.since;
	}
	timeline_row(self->timeline, &split);
	return true;
}

static void ignore_note(struct report_sink *sink, const char *text)
{
	(void)sink;
	(void)text;
}

static void send_splits_ending_in(struct frames *self, struct window window)
{
	const struct timeline *timeline = self->timeline;
	struct report_option worst = { "worst",
		                       timeline->parts[PART_CPU].resolution_ns ||
		                                       timeline->parts[PART_GPU].resolution_ns
		                               ? MOST_SPLITS_IF_LONG
		                               : MOST_SPLITS };
	report_run(&frames_report,
	           &(struct report_request){ timeline->report->reader, window, &worst, 1,
	                                     .sink = &self->sink },
	           timeline->report->error);
}

static void note_late_end(void *context, const void *any_row)
{
	struct frames *self = context;
	const struct slice_row *row = any_row;
	if (row->dur > 0 && row->ts + row->dur >= self->window.limit)
		map_get(&self->late_ends, KEY(row->ts + row->dur));
}

/* A frame belongs to the window that it ends in, so each late end is a window of its own. */
static void for_each_window(struct frames *self, void (*send)(struct frames *, struct window))
{
	if (reader_count_rows(self->timeline->report->reader, TABLE_ACTUAL_FRAME) +
	            reader_count_rows(self->timeline->report->reader, TABLE_FRAME_SLICE) ==
	    0)
		return;
	send(self, self->window);
	void **ends = map_sorted(&self->late_ends);
	for (size_t i = 0; i < MIN(self->late_ends.count, MOST_TRACKS); i++) {
		int64_t end = *(int64_t *)ends[i];
		send(self, (struct window){ end, end, saturating_add(end, 1) });
	}
	free(ends);
}

void timeline_send_frames(struct timeline *timeline)
{
	struct frames self = { timeline, timeline->report->window, MAP_OF(late_end),
		               .sink = { take_columns, take_split, ignore_note } };
	/* That ledger has expected frames too, whose numbers at worst add a window in vain. */
	timeline_visit_under_way(timeline, TABLE_ACTUAL_FRAME, VIEW_FRAMES, LEDGER_OPEN_FRAMES,
	                         self.window.limit, note_late_end, &self);
	timeline_visit_under_way(timeline, TABLE_FRAME_SLICE, VIEW_FRAMES, LEDGER_TRACKS,
	                         self.window.limit, note_late_end, &self);
	timeline_table(timeline, &drawn_frame_shape);
	for_each_window(&self, send_frames_ending_in);
	timeline_table(timeline, &drawn_split_shape);
	for_each_window(&self, send_splits_ending_in);
	map_done(&self.late_ends);
}
