/* The counters report (docs/reports-memory.md). */
#include <stdlib.h>

#include "daemon/reports/counter_series.h"

/* clang-format off */
#define COUNTERS_LINE_COLUMNS(X) \
	X(TEXT, name) X(TEXT, unit) X(INT, gpu) X(INT, cpu) X(INT, pid) \
	X(INT, samples) X(INT, covered_ns) \
	X(REAL, min) X(REAL, mean) X(REAL, max) X(REAL, first) X(REAL, last) X(REAL, sum) \
	X(INT, max_gap_ns) X(TEXT, trend) \
	X(REAL, value) X(INT, dur_ns) X(REAL, share_pct)
SHAPE(counters_line, COUNTERS_LINE_COLUMNS, 0);
/* clang-format on */

#define SUMMARY "name unit gpu cpu pid samples covered_ns min mean max first last sum max_gap_ns"

struct first_of_name {
	int64_t name_hash;
	struct counter_series *series;
};
MAP_SHAPE(first_of_name, 1);

static int64_t if_shared(int64_t a, int64_t b)
{
	return a == b ? a : NULL_INT;
}

/* Their intervals are pooled. Frequencies and shares make no sense added up. */
static void merge_series(struct counter_series *into, const struct counter_series *other)
{
	struct sample_run *sums = &into->sums;
	const struct sample_run before = *sums;
	sample_run_append(sums, &other->sums);
	sums->samples += other->sums.samples;
	sums->looks_backward |= other->sums.looks_backward;
	into->unit = into->unit == other->unit ? into->unit : NULL;
	into->gpu = if_shared(into->gpu, other->gpu);
	into->cpu = if_shared(into->cpu, other->cpu);
	into->pid = if_shared(into->pid, other->pid);
	if (other->sums.covered == 0)
		return;
	if (before.covered == 0 || other->covered_from < into->covered_from) {
		into->covered_from = other->covered_from;
		sums->first = other->sums.first;
	}
	if (before.covered > 0 && other->covered_to <= into->covered_to)
		sums->last = before.last;
	into->covered_to = MAX(into->covered_to, other->covered_to);
}

static void merge_namesakes(struct counter_set *set)
{
	struct map firsts = MAP_OF(first_of_name);
	size_t count = set->series.count;
	void **sorted = map_sorted(&set->series);
	for (size_t i = 0; i < count; i++) {
		struct counter_series *series = sorted[i];
		struct first_of_name *first = map_get(&firsts, KEY(text_hash(series->name)));
		if (!first->series) {
			first->series = series;
			continue;
		}
		merge_series(first->series, series);
		map_remove(&set->series, KEY(series->track_id));
	}
	free(sorted);
	map_done(&firsts);
}

static struct counters_line line_of(const struct counter_series *series)
{
	struct counters_line line;
	row_set_null(&counters_line_shape, &line);
	line.name = series->name;
	line.unit = series->unit;
	line.gpu = series->gpu;
	line.cpu = series->cpu;
	line.pid = series->pid;
	return line;
}

/* Infinities of both signs add up to no number. */
static double number_or_null(double value)
{
	return isnan(value) ? NULL_REAL : value;
}

static void add_summary(struct report *report, const struct counter_series *series)
{
	const struct sample_run *sums = &series->sums;
	struct counters_line line = line_of(series);
	line.samples = sums->samples;
	line.covered_ns = sums->covered;
	if (sums->covered > 0) {
		double mean = sums->weighted / (double)sums->covered;
		line.min = sums->min;
		/* Rounding must not take the mean of a constant off it. */
		line.mean = isnan(mean) ? NULL_REAL : fmin(fmax(mean, sums->min), sums->max);
		line.max = sums->max;
		line.first = sums->first;
		line.last = sums->last;
		line.sum = sums->looks_backward ? number_or_null(sums->sum) : NULL_REAL;
		line.max_gap_ns = sums->max_gap;
	}
	if (series->trend)
		line.trend = sparkline_text(series->trend, &report->pool);
	report_row(report, &line);
}

static void add_summaries(struct counter_set *set)
{
	report_table(set->report, &counters_line_shape,
	             set->wants_trend ? SUMMARY " trend" : SUMMARY, NULL);
	if (set->report->request->merges_namesakes)
		merge_namesakes(set);
	const struct counter_series *series;
	MAP_FOREACH(series, &set->series)
		add_summary(set->report, series);
}

static void add_residencies(const struct counter_set *set)
{
	report_table(set->report, &counters_line_shape, "name gpu cpu value dur_ns share_pct",
	             NULL);
	const struct residency *residency;
	MAP_FOREACH(residency, &set->residency) {
		const struct counter_series *series =
			map_find(&set->series, KEY(residency->track_id));
		struct counters_line line = line_of(series);
		line.value = INT_CELL(residency->value_bits).real;
		line.dur_ns = residency->dur;
		line.share_pct = percent_of(residency->dur, series->sums.covered);
		report_row(set->report, &line);
	}
}

static void run(struct report *report)
{
	bool wants_residency = report_option(report, "residency");
	struct counter_set set = { .report = report,
		                   .wants_trend =
		                           !wants_residency && report_option(report, "trend"),
		                   .wants_residency = wants_residency };
	counter_set_read(&set);
	if (set.n_tracks == 0)
		report_lacks_source(report, "counters",
		                    "gpu.counters, or linux.ftrace for frequencies");
	else
		report_mind_losses(report, set.sources);
	if (wants_residency)
		add_residencies(&set);
	else
		add_summaries(&set);
	counter_set_done(&set);
}

const struct report_type counters_report = { "counters", "residency name pid process cpu gpu",
	                                     run };
