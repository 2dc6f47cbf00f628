/* The frames report, and its summary of each layer. */
#include "daemon/reports/frames.h"

#include <ctype.h>
#include <errno.h>

#include "daemon/reports/quantiles.h"
#include "daemon/reports/sparkline.h"
#include "pipeline/base/time.h"

#define DEFAULT_SLOW_NS (50 * NS_PER_MS)
#define MOST_WORST 100000

/* clang-format off */
#define LAYER_SUMMARY_COLUMNS(X) \
	X(TEXT, layer) X(TEXT, source) X(INT, pid) X(TEXT, process) X(INT, frames) X(REAL, fps) \
	X(INT, p50_ns) X(INT, p90_ns) X(INT, p99_ns) X(INT, max_ns) \
	X(INT, stutters) X(REAL, slow_pct) X(INT, janky) X(INT, dropped) X(TEXT, trend)
SHAPE(layer_summary, LAYER_SUMMARY_COLUMNS, 0);
/* clang-format on */

struct layer_sums {
	int64_t key;
	struct layer_summary row;
	int64_t source;
	int64_t slow, total_ns;
	int64_t first_start, last_start; /* of the frames that were not dropped */
	struct quantiles lengths;
	struct sparkline trend;
};
MAP_SHAPE(layer_sums, 1);

struct summary {
	struct report *report;
	int64_t slow_ns;
	bool has_trend;
	struct map layers;
};

/* What stays the same when the app is run again. */
static struct bytes subject_of(const struct text *layer)
{
	struct bytes name = layer_base_name(layer);
	const uint8_t *digits = name.end;
	while (digits > name.at && isdigit(digits[-1]))
		digits--;
	if (digits < name.end && digits > name.at && digits[-1] == '#')
		name.end = digits - 1;
	return name;
}

static struct layer_sums *sums_for(struct summary *self, const struct selected_frame *selected)
{
	const struct frame *frame = &selected->frame;
	const struct report_process *process = selected->process;
	const struct text *name = frame->layer;
	int64_t key = HASH_OF(selected->layer->key, process->upid);
	if (self->report->request->merges_namesakes) {
		name = name ? pool_add(&self->report->pool, subject_of(name)) : NULL;
		key = HASH_OF(frame->source, text_hash(name));
	}
	struct layer_sums *sums = map_get(&self->layers, &key);
	struct layer_summary *row = &sums->row;
	if (row->frames == 0) {
		*row = (struct layer_summary){ name, frame_source_name(frame->source), process->pid,
			                       .process = process->name };
		sums->source = frame->source;
		sums->first_start = INT64_MAX;
	}
	row->pid = row->pid == process->pid ? row->pid : NULL_INT;
	row->process = row->process == process->name ? row->process : NULL;
	return sums;
}

static void add_frame(void *context, const struct selected_frame *selected)
{
	struct summary *self = context;
	const struct frame *frame = &selected->frame;
	struct layer_sums *sums = sums_for(self, selected);
	sums->row.frames++;
	sums->row.max_ns = MAX(sums->row.max_ns, frame->dur);
	sums->row.stutters += selected->is_stutter;
	sums->row.janky += (frame->flags & (FRAME_SELF_JANK | FRAME_OTHER_JANK)) != 0;
	sums->slow += frame->dur >= self->slow_ns;
	sums->total_ns = saturating_add(sums->total_ns, frame->dur);
	quantiles_add(&sums->lengths, frame->dur);
	if (frame->flags & FRAME_DROPPED) {
		sums->row.dropped++;
	} else {
		sums->first_start = MIN(sums->first_start, frame_start(frame));
		sums->last_start = MAX(sums->last_start, frame_start(frame));
	}
	if (self->has_trend)
		sparkline_add_peak(&sums->trend, &self->report->window, frame_start(frame),
		                   frame->end, (double)frame->dur);
}

static double per_second(int64_t count, int64_t ns)
{
	return ns > 0 ? (double)count * NS_PER_SECOND / (double)ns : NULL_REAL;
}

static void add_row(struct report *report, struct layer_sums *sums)
{
	struct layer_summary *row = &sums->row;
	if (sums->source == FROM_TIMELINE) {
		row->fps = per_second(row->frames - row->dropped - 1,
		                      sums->last_start - sums->first_start);
	} else {
		row->fps = per_second(row->frames, sums->total_ns);
		row->janky = row->dropped = NULL_INT;
	}
	row->p50_ns = quantiles_percentile(&sums->lengths, 50);
	row->p90_ns = quantiles_percentile(&sums->lengths, 90);
	row->p99_ns = quantiles_percentile(&sums->lengths, 99);
	row->slow_pct = percent_of(sums->slow, row->frames);
	row->trend = sparkline_text(&sums->trend, &report->pool);
	report_row(report, row);
}

#define SUMMARY_NAMES                                                                              \
	"layer source pid process frames fps p50_ns p90_ns p99_ns max_ns stutters slow_pct janky " \
	"dropped"

static void summarise(struct report *report)
{
	struct summary self = { report, report_span(report, "slow", DEFAULT_SLOW_NS),
		                report_option(report, "trend") != NULL, MAP_OF(layer_sums) };
	struct frame_selection selection;
	report_refuse(report, "tid", "without --list or --worst");
	report_table(report, &layer_summary_shape,
	             self.has_trend ? SUMMARY_NAMES " trend" : SUMMARY_NAMES, "frames");
	if (frames_select(&selection, report)) {
		report_mind_losses(report, SOURCE_FRAMES);
		frames_visit(&selection, add_frame, &self);
	}
	bool is_exact = true;
	struct layer_sums *sums;
	MAP_FOREACH(sums, &self.layers) {
		add_row(report, sums);
		is_exact &= !sums->lengths.buckets;
		quantiles_done(&sums->lengths);
	}
	if (!is_exact)
		report_note(report, "a layer has over a million frames, so its percentiles are "
		                    "within 1%% and not exact");
	map_done(&self.layers);
	frames_done(&selection);
}

static void list(struct report *report)
{
	int64_t worst = report_count(report, "worst", -1);
	report_refuse(report, "slow", "with --list or --worst");
	if (worst == 0 || worst > MOST_WORST)
		error_set(report->error, -EINVAL, "--worst takes 1 to %d; --list gives every frame",
		          MOST_WORST);
	frames_list_table(report, worst > 0);
	struct frame_selection selection;
	if (frames_select(&selection, report) && !report_has_failed(report)) {
		report_mind_losses(
			report,
			SOURCE_FRAMES | (selection.has_processes ? SOURCE_GPU_SLICES : 0) |
				(selection.has_processes || report->tids.count ? SOURCE_FTRACE
		                                                               : 0));
		if (worst > 0)
			frames_list_worst(&selection, (size_t)worst);
		else
			frames_list(&selection);
	}
	frames_done(&selection);
}

static void run(struct report *report)
{
	if (report_option(report, "list") || report_option(report, "worst"))
		list(report);
	else
		summarise(report);
}

const struct report_type frames_report = { "frames", "list worst source layer slow pid tid process",
	                                   run };
