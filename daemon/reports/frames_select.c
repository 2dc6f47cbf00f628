/* Decides which frames a report is about, and which segments hold them and their neighbours. */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/reports/frames.h"
#include "daemon/reports/gpu.h"
#include "sinks/store/scan.h"

MAP_SHAPE(layer, 1);

static const struct layer_span *find_span(struct frame_selection *self, int64_t key)
{
	return ledger_find(&self->at_end.stored.fold, LEDGER_LAYERS, &key);
}

static bool selects_layer(struct frame_selection *self, const struct frame *frame)
{
	struct report *report = self->report;
	bool is_of_source = self->source >= 0 ? frame->source == self->source
	                                      : frame->source == FROM_TIMELINE ||
	                                                !find_span(self, timelines_key(frame));
	const struct text *base_name =
		frame->layer ? pool_add(&report->pool, layer_base_name(frame->layer)) : NULL;
	return is_of_source && number_set_has(&report->machines, frame->machine) &&
	       (glob_matches(self->layer_glob, frame->layer) ||
	        glob_matches(self->layer_glob, base_name));
}

struct layer *frames_layer(struct frame_selection *self, const struct frame *frame)
{
	int64_t key = layer_key(frame);
	struct layer *layer = map_find(&self->layers, &key);
	if (layer)
		return layer;
	const struct layer_span *span = find_span(self, key);
	layer = map_get(&self->layers, &key);
	layer->name = pool_add_text(&self->report->pool, frame->layer);
	layer->span = span ? *span : (struct layer_span){ key, -1, -1, -1 };
	layer->is_selected = selects_layer(self, frame);
	return layer;
}

/* The one that had the pid then, else the last that did. */
static int64_t owner_of(const struct frame_selection *self, const struct frame *frame)
{
	int64_t upid = NULL_INT;
	for (size_t i = 0; i < self->n_owners; i++) {
		const struct report_process *process = self->owners[i];
		if (process->machine != frame->machine)
			continue;
		upid = process->upid;
		if (process->end_ts == NULL_INT || process->end_ts > frame_start(frame))
			break;
	}
	return upid;
}

bool frames_pick(struct frame_selection *self, const struct frame *frame,
                 struct selected_frame *picked)
{
	picked->layer = frames_layer(self, frame);
	picked->frame = *frame;
	picked->frame.layer = picked->layer->name;
	if (!picked->layer->is_selected || !window_holds(&self->report->window, frame->end))
		return false;
	picked->process = report_process(
		self->report, frame->source == FROM_BUFFERS ? owner_of(self, frame) : frame->upid);
	return picked->process->is_selected;
}

const struct buffer *frames_of_segment(struct frame_selection *self, int64_t segment)
{
	return stored_tally_load(&self->tally, self->report->reader, VIEW_FRAMES, segment,
	                         TALLY_FRAMES);
}

static void find_owners(struct frame_selection *self)
{
	struct report *report = self->report;
	const struct number_range *pids = report->pids.ranges;
	if (!self->layer_glob || report->pids.count != 1 || pids->first != pids->last)
		return;
	struct scan scan = { 0 };
	scan_start(&scan, report->reader,
	           (struct scan_request){ TABLE_PROCESS, .to = INT64_MAX,
	                                  .filter_column = COLUMN_OF(process_row, pid),
	                                  .filter_value = pids->first });
	for (const struct process_row *row; (row = scan_next(&scan));)
		*ARRAY_PUSH(self->owners, self->n_owners) = report_process(report, row->upid);
	scan_stop(&scan);
	if (self->n_owners == 0)
		report_note(report, "the session has no process %" PRId64, pids->first);
}

/* Returns whether a filter on processes left out frames that have none. */
static bool count_frames(struct frame_selection *self, int64_t segment)
{
	const struct window *window = &self->report->window;
	const struct buffer *frames = frames_of_segment(self, segment);
	bool left_out_buffers = false;
	TALLY_FOREACH(frame, frame, frames) {
		struct layer *layer = frames_layer(self, frame);
		struct selected_frame picked;
		if (frame->end < window->since) {
			layer->n_before++;
		} else if (frame->end >= window->limit) {
			layer->n_after++;
		} else if (frames_pick(self, frame, &picked)) {
			layer->n_inside++;
			self->has_processes |= picked.process->upid != NULL_INT;
		} else {
			left_out_buffers |= layer->is_selected && frame->source == FROM_BUFFERS;
		}
	}
	return left_out_buffers;
}

/* Whether that segment, or one further from the window, has neighbours that are still missing. */
static bool needs_segment(struct frame_selection *self, int64_t index, bool is_before)
{
	const struct segment *segment = reader_segment(self->report->reader, VIEW_FRAMES, index);
	const struct layer *layer;
	MAP_FOREACH(layer, &self->layers)
		if (layer->n_inside > 0 &&
		    (is_before ? layer->n_before < NEIGHBOURS &&
		                         layer->span.first_end <= segment->last.ts
		               : layer->n_after < NEIGHBOURS &&
		                         layer->span.last_end >= segment->first_ts))
			return !report_has_failed(self->report);
	return false;
}

static void find_segments(struct frame_selection *self)
{
	struct report *report = self->report;
	struct page_range all = reader_segments(report->reader, VIEW_FRAMES, 0, INT64_MAX);
	struct page_range *range = &self->segments;
	*range = reader_segments(report->reader, VIEW_FRAMES, report->window.since,
	                         report->window.limit - 1);
	bool left_out_buffers = false;
	for (int64_t index = range->first; index < range->end; index++)
		left_out_buffers |= count_frames(self, index);
	while (range->first > all.first && needs_segment(self, range->first - 1, true))
		count_frames(self, --range->first);
	while (range->end < all.end && needs_segment(self, range->end, false))
		count_frames(self, range->end++);
	if (left_out_buffers && self->n_owners == 0)
		report_note(report, "frames from buffers name no process, and were left out; "
		                    "--layer with one --pid says whose they are");
}

bool frames_select(struct frame_selection *self, struct report *report)
{
	*self = (struct frame_selection){ report,
		                          report_choice(report, "source", "timeline buffer", -1),
		                          report_option(report, "layer"), .layers = MAP_OF(layer) };
	moment_open(&self->at_end, report->reader, VIEW_FRAMES, INT64_MAX);
	bool has_timeline =
		self->source != FROM_BUFFERS && session_has_facts(report->reader, FACT_TIMELINE);
	bool has_buffers = self->source != FROM_TIMELINE &&
	                   session_has_facts(report->reader, FACT_BUFFER_EVENT);
	if (has_timeline || has_buffers) {
		find_owners(self);
		find_segments(self);
	} else if (self->source == FROM_TIMELINE) {
		report_lacks_source(report, "frame timeline",
		                    "android.surfaceflinger.frametimeline");
	} else if (self->source == FROM_BUFFERS) {
		report_lacks_source(report, "buffer events", "android.surfaceflinger.frame");
	} else {
		report_lacks_source(
			report, "frames",
			"android.surfaceflinger.frametimeline or android.surfaceflinger.frame");
	}
	return has_timeline || has_buffers;
}

void frames_done(struct frame_selection *self)
{
	free(self->owners);
	map_done(&self->layers);
	moment_close(&self->at_end);
	stored_tally_done(&self->tally);
}
