/* Forms runs of frames, and finds their time on the GPU and their overruns. */
#include "daemon/reports/frames_split.h"

#include <stdlib.h>

#include "daemon/reports/gpu.h"
#include "pipeline/base/args.h"
#include "pipeline/base/time.h"
#include "sinks/store/scan.h"

/* Reading through a gap this short costs less than starting again after it. */
#define LONGEST_GAP_NS (200 * NS_PER_MS)
#define LONGEST_RUN_NS (20 * NS_PER_SECOND)
/* An expected frame seldom starts further than this from its actual one. */
#define NEAR_NS (200 * NS_PER_MS)

MAP_SHAPE(interval_list, 2);

struct expectation {
	int64_t upid, token;
	int64_t end;
};
MAP_SHAPE(expectation, 2);

struct phase_track {
	int64_t id, is_of_gpu;
};
MAP_SHAPE(phase_track, 1);

void frame_splitter_init(struct frame_splitter *self, struct report *report)
{
	*self = (struct frame_splitter){ report, .threads = MAP_OF(thread_family) };
}

void frame_splitter_done(struct frame_splitter *self)
{
	forget_threads(self);
	if (self->has_gpu_users)
		moment_close(&self->gpu_users);
}

struct interval_list intervals_in(const struct interval_list *list, const struct frame *frame)
{
	if (!list || list->count == 0)
		return (struct interval_list){ 0 };
	size_t first = 0;
	for (size_t high = list->count; first < high;) {
		size_t middle = first + (high - first) / 2;
		if (list->intervals[middle].end <= frame_start(frame))
			first = middle + 1;
		else
			high = middle;
	}
	size_t end = first;
	while (end < list->count && list->intervals[end].start < frame->end)
		end++;
	return (struct interval_list){ .intervals = list->intervals + first, .count = end - first };
}

static void add_to_union(struct interval_list *list, int64_t start, int64_t end)
{
	struct interval *last = list->count ? &list->intervals[list->count - 1] : NULL;
	if (last && start <= last->end)
		last->end = MAX(last->end, end);
	else
		*ARRAY_PUSH(list->intervals, list->count) = (struct interval){ start, end, 0 };
}

static bool has_stages(struct frame_splitter *self, int64_t upid)
{
	if (upid == NULL_INT || !session_has_facts(self->report->reader, FACT_RENDER_STAGE))
		return false;
	if (!self->has_gpu_users)
		moment_open(&self->gpu_users, self->report->reader, VIEW_GPU, INT64_MAX);
	self->has_gpu_users = true;
	return ledger_find(&self->gpu_users.stored.fold, LEDGER_GPU_USERS, &upid) != NULL;
}

static int64_t caller_of(const struct gpu_slice_row *submit)
{
	struct arg arg;
	for (struct bytes args = text_bytes(submit->args); args_take(&args, &arg, NULL, NULL);)
		if (bytes_equal(arg.key, "tid"))
			return arg.integer;
	return NULL_INT;
}

static void list_gpu_slice(struct frame_run *run, const struct gpu_slice_row *row)
{
	int64_t end = saturating_add(row->ts, row->dur);
	bool is_stage = gpu_slice_kind(row) == FACT_RENDER_STAGE;
	if (end < run->start || row->ts >= run->end)
		return;
	struct interval_list *list =
		run_list(run, is_stage ? STAGES_OF_PROCESS : SUBMITS_OF_PROCESS, row->upid);
	if (list && is_stage)
		add_to_union(list, row->ts, end);
	else if (list)
		*ARRAY_PUSH(list->intervals, list->count) =
			(struct interval){ row->ts, row->ts + 1, caller_of(row) };
}

static void list_gpu_page(struct frame_run *run, int64_t index)
{
	struct page *page =
		reader_load(run->splitter->report->reader, TABLE_GPU_SLICE, VIEW_GPU, index);
	for (size_t i = 0; page && i < page->count; i++)
		list_gpu_slice(run, (const void *)page_row(page, i));
	page_unpin(page);
}

static void list_gpu_slices(struct frame_run *run)
{
	struct reader *reader = run->splitter->report->reader;
	int64_t carried;
	if (find_carried_page(reader, &carried))
		list_gpu_page(run, carried);
	struct page_range range = stage_segments(reader, run->start, run->end);
	for (int64_t index = range.first; index < range.end; index++)
		if (reader_segment(reader, VIEW_GPU, index)->last.ts >= run->start ||
		    stage_outline_of(reader, index).reach > run->start)
			list_gpu_page(run, index);
}

static bool is_gpu_phase(struct reader *reader, struct map *tracks, int64_t track_id)
{
	struct phase_track *track = map_find(tracks, &track_id);
	if (track)
		return track->is_of_gpu;
	size_t index;
	struct page *page = reader_find(reader, TABLE_TRACK, track_id, &index);
	const struct track_row *row = page ? (const void *)page_row(page, index) : NULL;
	bool is_of_gpu = row && bytes_start_with(text_bytes(row->name), "GPU_");
	map_put(tracks, &(struct phase_track){ track_id, is_of_gpu });
	page_unpin(page);
	return is_of_gpu;
}

static void list_gpu_phases(struct frame_run *run, int64_t longest)
{
	struct reader *reader = run->splitter->report->reader;
	struct map tracks = MAP_OF(phase_track);
	struct scan scan = { 0 };
	scan_start(&scan, reader,
	           (struct scan_request){ TABLE_FRAME_SLICE, MAX(run->start - longest, 0), run->end,
	                                  .filter_column = NO_FILTER });
	for (const struct frame_slice_row *row; (row = scan_next(&scan));) {
		if (row->dur <= 0 || !is_gpu_phase(reader, &tracks, row->track_id))
			continue;
		int64_t key = buffer_layer_key(lane_machine(row_id_lane(row->id)), row->layer_name);
		struct interval_list *list = run_list(run, PHASES_OF_LAYER, key);
		if (list)
			add_to_union(list, row->ts, row->ts + row->dur);
	}
	scan_stop(&scan);
	map_done(&tracks);
}

static void measure_gpu_time(struct frame_run *run)
{
	int64_t longest_phase = -1;
	bool needs_slices = false;
	for (const struct selected_frame *each = run->frames; each < run->frames + run->count;
	     each++) {
		int64_t upid = each->process->upid;
		needs_slices |= upid != NULL_INT;
		if (upid != NULL_INT)
			run_want(run, SUBMITS_OF_PROCESS, upid);
		if (has_stages(run->splitter, upid)) {
			run_want(run, STAGES_OF_PROCESS, upid);
		} else if (each->layer->span.longest_gpu_phase >= 0) {
			run_want(run, PHASES_OF_LAYER, each->layer->key);
			longest_phase = MAX(longest_phase, each->layer->span.longest_gpu_phase);
		}
	}
	if (needs_slices)
		list_gpu_slices(run);
	if (longest_phase >= 0)
		list_gpu_phases(run, longest_phase);

	for (size_t i = 0; i < run->count; i++) {
		const struct selected_frame *each = &run->frames[i];
		const struct interval_list *list =
			run_list(run, STAGES_OF_PROCESS, each->process->upid);
		list = list ? list : run_list(run, PHASES_OF_LAYER, each->layer->key);
		struct interval_list busy = intervals_in(list, &each->frame);
		run->splits[i].gpu_ns = list ? 0 : NULL_INT;
		for (size_t j = 0; j < busy.count; j++)
			run->splits[i].gpu_ns += overlap_with(&busy.intervals[j], &each->frame);
	}
}

/* Returns how many it found. */
static size_t find_expectations(struct frame_run *run, struct map *expectations, int64_t margin)
{
	size_t found = 0;
	struct scan scan = { 0 };
	scan_start(&scan, run->splitter->report->reader,
	           (struct scan_request){ TABLE_EXPECTED_FRAME, MAX(run->start - margin, 0),
	                                  saturating_add(run->end, margin),
	                                  .filter_column = NO_FILTER });
	for (const struct expected_frame_row *row; (row = scan_next(&scan));) {
		struct expectation *wanted =
			map_find(expectations, KEY(row->upid, row->surface_frame_token));
		if (wanted && wanted->end == NULL_INT && row->dur >= 0) {
			wanted->end = row->ts + row->dur;
			found++;
		}
	}
	scan_stop(&scan);
	return found;
}

static void measure_overruns(struct frame_run *run)
{
	struct map expectations = MAP_OF(expectation);
	for (const struct selected_frame *each = run->frames; each < run->frames + run->count;
	     each++)
		if (each->frame.source == FROM_TIMELINE)
			map_put(&expectations,
			        &(struct expectation){ each->frame.upid, each->frame.number,
			                               NULL_INT });
	if (expectations.count > 0 &&
	    find_expectations(run, &expectations, NEAR_NS) < expectations.count)
		find_expectations(run, &expectations, TOKEN_MEMORY_NS);
	for (size_t i = 0; i < run->count; i++) {
		const struct frame *frame = &run->frames[i].frame;
		const struct expectation *expected =
			frame->source == FROM_TIMELINE
				? map_find(&expectations, KEY(frame->upid, frame->number))
				: NULL;
		run->splits[i].overrun_ns = expected && expected->end != NULL_INT
		                                    ? frame->end - expected->end
		                                    : NULL_INT;
	}
	map_done(&expectations);
}

static bool joins(const struct frame_run *run, const struct frame *frame)
{
	return frame_start(frame) - run->end <= LONGEST_GAP_NS &&
	       (frame->end <= run->end || frame_start(frame) - run->start <= LONGEST_RUN_NS);
}

void split_frames(struct frame_splitter *self, const struct selected_frame *frames, size_t count,
                  struct frame_split *splits)
{
	for (size_t done = 0; done < count && !report_has_failed(self->report);) {
		int64_t start = frame_start(&frames[done].frame);
		struct frame_run run = { self,  frames + done, splits + done,        0,
			                 start, start,         MAP_OF(interval_list) };
		for (; done < count && joins(&run, &frames[done].frame); done++, run.count++)
			run.end = MAX(run.end, frames[done].frame.end);
		measure_gpu_time(&run);
		measure_overruns(&run);
		split_by_thread_state(&run);

		const struct interval_list *list;
		MAP_FOREACH(list, &run.lists)
			free(list->intervals);
		map_done(&run.lists);
	}
}
