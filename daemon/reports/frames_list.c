/* frames --list and --worst. */
#include <stdlib.h>

#include "daemon/reports/frames_split.h"

/* clang-format off */
#define FRAME_LINE_COLUMNS(X) \
	X(INT, ts) X(INT, dur_ns) X(TEXT, layer) X(TEXT, source) X(INT, pid) X(TEXT, process) \
	X(INT, frame) X(INT, stutter) X(TEXT, jank_type) X(INT, overrun_ns) \
	X(INT, running_ns) X(INT, runnable_ns) X(INT, blocked_ns) X(INT, sleeping_ns) \
	X(INT, unknown_ns) X(INT, gpu_ns) X(TEXT, cause)
SHAPE(frame_line, FRAME_LINE_COLUMNS, 0);
/* clang-format on */

void frames_list_table(struct report *report, bool is_longest_first)
{
	report_table(
		report, &frame_line_shape,
		"ts dur_ns layer source pid process frame stutter jank_type overrun_ns running_ns "
		"runnable_ns blocked_ns sleeping_ns unknown_ns gpu_ns cause",
		is_longest_first ? "dur_ns" : AS_ADDED);
}

static bool is_most_of(int64_t part, int64_t whole)
{
	return part != NULL_INT && part > whole - part;
}

static const struct text *cause_of(const struct frame_line *line, const struct frame *frame)
{
	if (frame->flags & FRAME_OTHER_JANK)
		return TEXT("display");
	int64_t dur = line->dur_ns;
	const struct text *on_cpu = is_most_of(line->running_ns, dur)    ? TEXT("running")
	                            : is_most_of(line->runnable_ns, dur) ? TEXT("runnable")
	                            : is_most_of(line->blocked_ns, dur)  ? TEXT("blocked")
	                                                                 : NULL;
	if (is_most_of(line->gpu_ns, dur))
		return on_cpu ? TEXT("mixed") : TEXT("gpu");
	return on_cpu                               ? on_cpu
	       : is_most_of(line->sleeping_ns, dur) ? TEXT("sleeping")
	       : is_most_of(line->unknown_ns, dur)  ? TEXT("unknown")
	                                            : TEXT("mixed");
}

static bool add_row(struct report *report, const struct selected_frame *selected,
                    const struct frame_split *split)
{
	const struct frame *frame = &selected->frame;
	struct frame_line line = {
		.ts = frame_start(frame),
		.dur_ns = frame->dur,
		.layer = frame->layer,
		.source = frame_source_name(frame->source),
		.pid = selected->process->pid,
		.process = selected->process->name,
		.frame = frame->number,
		.stutter = selected->is_stutter,
		.jank_type = frame->source == FROM_TIMELINE ? spell_jank(&report->pool, frame->jank)
		                                            : NULL,
		.overrun_ns = split->overrun_ns,
		.running_ns = split->in_state_ns[STATE_RUNNING],
		.runnable_ns = split->in_state_ns[STATE_RUNNABLE],
		.blocked_ns = split->in_state_ns[STATE_BLOCKED],
		.sleeping_ns = split->in_state_ns[STATE_SLEEPING],
		.unknown_ns = split->unknown_ns,
		.gpu_ns = split->gpu_ns,
	};
	line.cause = report->is_lossy ? TEXT("unknown") : cause_of(&line, frame);
	return report_row(report, &line);
}

/* The frames are in order of their starts. Returns whether more are wanted. */
static bool add_rows(struct frame_splitter *splitter, const struct selected_frame *frames,
                     size_t count)
{
	struct frame_split *splits = xcalloc(count, sizeof(*splits));
	bool wants_more = true;
	split_frames(splitter, frames, count, splits);
	for (size_t i = 0; wants_more && i < count; i++)
		wants_more = add_row(splitter->report, &frames[i], &splits[i]);
	free(splits);
	return wants_more;
}

struct frame_array {
	struct selected_frame *frames;
	size_t count;
};

static int compare(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

/* As the table's leading columns order them. */
static int earliest_first(const void *left, const void *right)
{
	const struct selected_frame *a = left;
	const struct selected_frame *b = right;
	int order = compare(frame_start(&a->frame), frame_start(&b->frame));
	order = order ? order : compare(a->frame.dur, b->frame.dur);
	struct bytes a_name = text_bytes(a->frame.layer);
	struct bytes b_name = text_bytes(b->frame.layer);
	order = order ? order
	              : memcmp(a_name.at, b_name.at, MIN(bytes_size(a_name), bytes_size(b_name)));
	order = order ? order : compare((int64_t)bytes_size(a_name), (int64_t)bytes_size(b_name));
	return order ? order : compare(a->position, b->position);
}

static int longest_first(const void *left, const void *right)
{
	const struct selected_frame *a = left;
	const struct selected_frame *b = right;
	return a->frame.dur != b->frame.dur ? compare(b->frame.dur, a->frame.dur)
	                                    : earliest_first(a, b);
}

static void sort_frames(struct frame_array *array, int (*order)(const void *, const void *))
{
	if (array->count > 0)
		qsort(array->frames, array->count, sizeof(*array->frames), order);
}

struct worst {
	struct frame_array kept;
	size_t wanted;
	int64_t least_dur;
};

static void keep_longest(struct worst *self)
{
	if (self->kept.count <= self->wanted)
		return;
	sort_frames(&self->kept, longest_first);
	self->kept.count = self->wanted;
	self->least_dur = self->kept.frames[self->wanted - 1].frame.dur;
}

static void consider(void *context, const struct selected_frame *frame)
{
	struct worst *self = context;
	if (frame->frame.dur < self->least_dur)
		return;
	self->kept.frames[self->kept.count++] = *frame;
	if (self->kept.count == 2 * self->wanted)
		keep_longest(self);
}

void frames_list_worst(struct frame_selection *selection, size_t count)
{
	struct worst self = { .kept.frames = xmalloc(2 * count * sizeof(struct selected_frame)),
		              .wanted = count };
	struct frame_splitter splitter;
	frames_visit(selection, consider, &self);
	keep_longest(&self);
	sort_frames(&self.kept, earliest_first);
	frame_splitter_init(&splitter, selection->report);
	add_rows(&splitter, self.kept.frames, self.kept.count);
	frame_splitter_done(&splitter);
	free(self.kept.frames);
}

/* Frames are stored by their ends and listed by their starts. A first pass keeps what the second
 * could not know in time: a bit for each frame that says whether it stutters, and the few frames
 * that began before their segment. */
struct listing {
	struct frame_selection *selection;
	struct buffer stutters;
	struct frame_array early;
	size_t n_early_taken;
	struct buffer due; /* of struct selected_frame */
	int64_t position;
	size_t n_listed;
};

static int64_t segment_start(const struct listing *self, int64_t segment)
{
	return reader_segment(self->selection->report->reader, VIEW_FRAMES, segment)->first_ts;
}

static bool is_early(const struct listing *self, const struct selected_frame *frame)
{
	return frame_start(&frame->frame) < segment_start(self, frame->segment);
}

static uint8_t *stutter_bits(struct listing *self, int64_t position)
{
	while (self->stutters.size <= (size_t)position / 8)
		buffer_append(&self->stutters, "", 1);
	return &self->stutters.data[position / 8];
}

static void preview(void *context, const struct selected_frame *frame)
{
	struct listing *self = context;
	*stutter_bits(self, frame->position) |= (uint8_t)(frame->is_stutter << frame->position % 8);
	if (is_early(self, frame))
		*ARRAY_PUSH(self->early.frames, self->early.count) = *frame;
}

/* Makes every frame that starts by `last_start` due, given that the segments before this are read.
 */
static void gather(struct listing *self, int64_t segment, int64_t last_start)
{
	const struct buffer *frames = frames_of_segment(self->selection, segment);
	TALLY_FOREACH(frame, frame, frames) {
		struct selected_frame picked = { .segment = segment, .position = self->position++ };
		if (!frames_pick(self->selection, frame, &picked) || is_early(self, &picked))
			continue;
		picked.is_stutter = *stutter_bits(self, picked.position) >> picked.position % 8 & 1;
		buffer_append(&self->due, &picked, sizeof(picked));
	}
	for (; self->n_early_taken < self->early.count; self->n_early_taken++) {
		const struct selected_frame *early = &self->early.frames[self->n_early_taken];
		if (frame_start(&early->frame) > last_start)
			break;
		buffer_append(&self->due, early, sizeof(*early));
	}
}

static bool list_segment(struct listing *self, struct frame_splitter *splitter, int64_t segment)
{
	bool is_last = segment + 1 == self->selection->segments.end;
	int64_t last_start = is_last ? INT64_MAX : segment_start(self, segment + 1) - 1;
	gather(self, segment, last_start);
	struct frame_array due = { (void *)self->due.data, self->due.size / sizeof(*due.frames) };
	sort_frames(&due, earliest_first);
	/* One past the limit tells the table that there were more. */
	size_t count = 0;
	while (count < due.count && self->n_listed + count <= splitter->report->limit &&
	       frame_start(&due.frames[count].frame) <= last_start)
		count++;
	if (count == 0)
		return true;
	bool wants_more = add_rows(splitter, due.frames, count);
	self->n_listed += count;
	buffer_drop_front(&self->due, count * sizeof(*due.frames));
	return wants_more;
}

void frames_list(struct frame_selection *selection)
{
	struct listing self = { .selection = selection };
	struct frame_splitter splitter;
	frames_visit(selection, preview, &self);
	sort_frames(&self.early, earliest_first);
	frame_splitter_init(&splitter, selection->report);
	int64_t segment = selection->segments.first;
	while (segment < selection->segments.end && list_segment(&self, &splitter, segment))
		segment++;
	frame_splitter_done(&splitter);
	buffer_done(&self.stutters);
	buffer_done(&self.due);
	free(self.early.frames);
}
