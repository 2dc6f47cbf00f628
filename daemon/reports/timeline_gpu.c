/* A track for each process's render stages and submits, and one for the driver's log. With too many
 * of them, a process's track has the times at which any of its stages ran. */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/reports/timeline.h"
#include "pipeline/views/tracks.h"
#include "sinks/store/arg_set.h"
#include "sinks/store/moment.h"

/* clang-format off */
#define STAGE_COLUMNS(X) \
	X(INT, track) X(INT, offset_ns) X(INT, dur_ns) X(INT, name_text) X(INT, queue_text) \
	X(INT, submission_id) X(INT, pass_text) X(INT, target_text) X(INT, buffer_text) \
	X(INT, args_text)
SHAPE(drawn_stage, STAGE_COLUMNS, 0);
/* clang-format on */

enum queue_type { QUEUE_OF_STAGES, QUEUE_OF_SUBMITS, QUEUE_OF_LOG };

struct queue {
	int64_t track_id;
	int64_t type;
	int64_t machine;
	int64_t name_text;
};
MAP_SHAPE(queue, 1);

struct start {
	int64_t ts;
};
MAP_SHAPE(start, 1);

struct gpu {
	struct timeline *timeline;
	bool is_coarse;
	struct map queues;
	struct map starts; /* of what was under way when the window began */
	struct buffer text;
	struct pool pool;
};

static int64_t take_text(struct gpu *gpu)
{
	struct text text = { (const char *)gpu->text.data, gpu->text.size, 0 };
	gpu->text.size = 0;
	return timeline_text(gpu->timeline, text.size ? &text : NULL);
}

static const struct queue *queue_of(struct gpu *gpu, int64_t track_id)
{
	const struct queue *known = map_find(&gpu->queues, KEY(track_id));
	if (known)
		return known;
	struct scan scan = { 0 };
	scan_start_at_id(&scan, gpu->timeline->report->reader, TABLE_TRACK, track_id);
	const struct track_row *track = scan_next(&scan);
	struct queue queue = { track_id, .name_text = NULL_INT };
	if (track) {
		struct bytes type = text_bytes(track->type);
		queue.type = bytes_equal(type, "gpu_log")         ? QUEUE_OF_LOG
		             : bytes_equal(type, "vulkan_events") ? QUEUE_OF_SUBMITS
		                                                  : QUEUE_OF_STAGES;
		queue.machine = track->machine_id;
		if (queue.type == QUEUE_OF_STAGES)
			buffer_printf(&gpu->text, "%.*s", TEXT_PRINTF(track->name));
		if (track->_gpu > 0)
			buffer_printf(&gpu->text, " (GPU %" PRId64 ")", track->_gpu);
		queue.name_text = take_text(gpu);
	}
	scan_stop(&scan);
	return map_put(&gpu->queues, &queue);
}

static struct drawn_track *track_of(struct timeline *timeline, const struct queue *queue,
                                    int64_t upid)
{
	bool is_log = queue->type == QUEUE_OF_LOG;
	struct drawn_track *track =
		timeline_track(timeline, PART_GPU, is_log ? -1 : upid, queue->machine);
	if (track && !track->row.kind) {
		track->row.kind = is_log ? TEXT("log") : TEXT("gpu");
		timeline_name_track(timeline, track, "GPU ",
		                    is_log ? TEXT("log")
		                           : timeline_give_process(timeline, track, upid),
		                    queue->machine);
	}
	return track;
}

static int64_t object_text(struct gpu *gpu, const struct text *name, int64_t handle)
{
	if (name && name->size)
		return timeline_text(gpu->timeline, name);
	if (handle != NULL_INT && handle != 0 && timeline_has_room_for_args(gpu->timeline))
		buffer_printf(&gpu->text, "0x%" PRIx64, (uint64_t)handle);
	return take_text(gpu);
}

/* As "key\tvalue" lines. */
static int64_t args_text(struct gpu *gpu, const struct gpu_slice_row *row)
{
	const struct text *sets[] = { row->kernel_args, row->args };
	struct resolver resolver = reader_resolver(gpu->timeline->report->reader);
	struct buffer *text = &gpu->text;
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
		struct bytes args = text_bytes(sets[i]);
		for (struct arg arg; bytes_size(args) &&
		                     timeline_has_room_for_args(gpu->timeline) &&
		                     args_take(&args, &arg, &resolver, &gpu->pool);) {
			buffer_append(text, "\n", text->size > 0);
			buffer_append(text, arg.key.at, bytes_size(arg.key));
			buffer_append(text, "\t", 1);
			if (arg.type == ARG_INT)
				buffer_printf(text, "%" PRId64, arg.integer);
			else if (arg.type == ARG_UINT)
				buffer_printf(text, "%" PRIu64, (uint64_t)arg.integer);
			else if (arg.type == ARG_REAL)
				buffer_printf(text, "%.15g", arg.real);
			else if (arg.type == ARG_STRING)
				buffer_append(text, arg.string.at, bytes_size(arg.string));
		}
	}
	pool_done(&gpu->pool);
	return take_text(gpu);
}

static void send_stage(struct gpu *gpu, const struct drawn_track *track, const struct queue *queue,
                       const struct gpu_slice_row *row)
{
	struct timeline *timeline = gpu->timeline;
	struct drawn_stage stage = { track->row.track, timeline_offset(timeline, row->ts), row->dur,
		                     .queue_text = queue->name_text,
		                     .submission_id = row->submission_id };
	stage.name_text = timeline_text(timeline, row->name);
	stage.pass_text = object_text(gpu, row->render_pass_name, row->render_pass);
	stage.target_text = object_text(gpu, row->render_target_name, row->render_target);
	stage.buffer_text = object_text(gpu, row->command_buffer_name, row->command_buffer);
	stage.args_text = args_text(gpu, row);
	timeline_row(timeline, &stage);
}

static void end_busy_time(struct timeline *timeline, struct drawn_track *track)
{
	if (track->has_pending)
		timeline_add_interval(timeline, track, track->pending.start, track->pending.end, 1);
}

static void add_busy_time(struct timeline *timeline, struct drawn_track *track, int64_t start,
                          int64_t end)
{
	if (track->has_pending && start < track->pending.end) {
		track->pending.end = MAX(track->pending.end, end);
		return;
	}
	end_busy_time(timeline, track);
	track->pending = (struct span){ .start = start, .end = end };
	track->has_pending = true;
}

static void take_row(void *context, const void *any_row)
{
	struct gpu *gpu = context;
	const struct gpu_slice_row *row = any_row;
	const struct window *window = &gpu->timeline->report->window;
	int64_t end = saturating_add(row->ts, row->dur);
	if (!window_counts(window, row->ts, end))
		return;
	const struct queue *queue = queue_of(gpu, row->track_id);
	if (gpu->is_coarse && queue->type == QUEUE_OF_SUBMITS)
		return;
	struct drawn_track *track = track_of(gpu->timeline, queue, row->upid);
	if (track && gpu->is_coarse)
		add_busy_time(gpu->timeline, track, MAX(row->ts, window->since),
		              MIN(end, window->until));
	else if (track)
		send_stage(gpu, track, queue, row);
}

static void note_start(void *context, const void *entry)
{
	struct gpu *gpu = context;
	const struct track *track = entry;
	if (track->depth > 0 && track->top_end > gpu->timeline->report->window.since)
		map_get(&gpu->starts, &track->top_ts);
}

static void take_rows_under_way(struct gpu *gpu)
{
	const struct report *report = gpu->timeline->report;
	struct moment moment;
	moment_open(&moment, report->reader, VIEW_GPU, report->window.since);
	moment_visit(&moment, LEDGER_TRACKS, note_start, gpu);
	moment_close(&moment);
	void **starts = map_sorted(&gpu->starts);
	for (size_t i = 0; i < gpu->starts.count; i++) {
		int64_t ts = *(int64_t *)starts[i];
		timeline_visit_rows(gpu->timeline, TABLE_GPU_SLICE, ts, ts, take_row, gpu);
	}
	free(starts);
}

void timeline_send_gpu(struct timeline *timeline)
{
	const struct window *window = &timeline->report->window;
	timeline_table(timeline, &drawn_stage_shape);
	if (reader_count_rows(timeline->report->reader, TABLE_GPU_SLICE) == 0)
		return;
	struct gpu gpu = { timeline,
		           timeline_count_rows(timeline, TABLE_GPU_SLICE, VIEW_GPU) >
		                   timeline->detail,
		           .queues = MAP_OF(queue), .starts = MAP_OF(start) };
	if (gpu.is_coarse)
		timeline_coarsen(timeline, PART_GPU);
	take_rows_under_way(&gpu);
	timeline_visit_rows(timeline, TABLE_GPU_SLICE, window->since, window->limit - 1, take_row,
	                    &gpu);
	struct drawn_track *track;
	MAP_FOREACH(track, &timeline->tracks)
		if (track->part == PART_GPU)
			end_busy_time(timeline, track);
	map_done(&gpu.queues);
	map_done(&gpu.starts);
	buffer_done(&gpu.text);
}
