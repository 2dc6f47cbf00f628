#include "daemon/reports/counter_series.h"

#include <errno.h>

#include "sinks/store/moment.h"
#include "sinks/store/scan.h"

#define MAX_RESIDENCY_ROWS 500000

MAP_SHAPE(counter_series, 1);

int64_t count_window_segments(struct report *report)
{
	struct page_range range = reader_segments(report->reader, VIEW_COUNTERS,
	                                          report->window.since, report->window.limit - 1);
	return range.end - range.first;
}

bool focus_on_trend(struct report *report, struct counters_focus *focus)
{
	if (count_window_segments(report) >= SPARKLINE_CELLS)
		return false;
	focus->longest_run = window_length(&report->window) / SPARKLINE_CELLS / 4;
	return true;
}

static bool is_selected(struct report *report, const struct track_row *track)
{
	return glob_matches(report->name_glob, track->name) &&
	       number_set_has(&report->gpus, track->_gpu) &&
	       number_set_has(&report->cpus, track->_cpu) &&
	       number_set_has(&report->machines, track->machine_id) &&
	       report_process(report, track->_upid)->is_selected;
}

static enum report_source source_of(const struct track_row *track)
{
	struct bytes type = text_bytes(track->type);
	return bytes_equal(type, "gpu_counter")    ? SOURCE_COUNTERS
	       : bytes_start_with(type, "vulkan_") ? SOURCE_VULKAN_MEMORY
	                                           : SOURCE_FTRACE;
}

/* Returns whether the stored tallies have the residency of them all. */
static bool select_tracks(struct counter_set *set)
{
	struct report *report = set->report;
	struct scan scan = { 0 };
	struct scan_request request = SCAN_ALL(TABLE_TRACK);
	bool all_have_few_values = true;
	request.filter_column = COLUMN_OF(track_row, _is_counter);
	request.filter_value = true;
	scan_start(&scan, report->reader, request);
	for (const struct track_row *track; (track = scan_next(&scan)); set->n_tracks++) {
		if (!is_selected(report, track))
			continue;
		struct counter_series series = {
			.track_id = track->id,
			.name = pool_add_text(&report->pool, track->name),
			.unit = pool_add_text(&report->pool, track->_unit),
			.gpu = track->_gpu,
			.cpu = track->_cpu,
			.pid = report_process(report, track->_upid)->pid,
			.sums.last_ts = -1,
		};
		if (set->wants_trend)
			series.trend = memset(arena_alloc(&set->trends, sizeof(*series.trend)), 0,
			                      sizeof(*series.trend));
		map_put(&set->series, &series);
		set->sources |= source_of(track);
		all_have_few_values &= has_few_values(track->type);
	}
	scan_stop(&scan);
	return all_have_few_values;
}

static void carry_in(void *context, const void *entry)
{
	struct counter_set *set = context;
	const struct track *track = entry;
	struct counter_series *series = map_find(&set->series, KEY(track->id));
	if (!series || track->row == NO_ROW)
		return;
	series->sums.looks_backward = track->looks_backward;
	series->sums.last_ts = track->sampled_at;
	series->sums.last_sample = track->value;
}

void sample_run_append(struct sample_run *run, const struct sample_run *later)
{
	run->sum += later->sum;
	if (later->covered == 0)
		return;
	if (run->covered == 0) {
		run->first = later->first;
		run->min = later->min;
		run->max = later->max;
	}
	run->last = later->last;
	run->min = MIN(run->min, later->min);
	run->max = MAX(run->max, later->max);
	run->weighted += later->weighted;
	run->covered = saturating_add(run->covered, later->covered);
	run->max_gap = MAX(run->max_gap, later->max_gap);
}

/* The run's intervals lie in [start, end). */
static void cover(const struct counter_set *set, struct counter_series *series,
                  const struct sample_run *run, int64_t start, int64_t end)
{
	const struct window *window = &set->report->window;
	if (run->covered > 0 && series->sums.covered == 0)
		series->covered_from = MAX(start, window->since);
	if (run->covered > 0)
		series->covered_to = MIN(end, window->until);
	if (run->covered > 0 && series->trend)
		sparkline_add_level(series->trend, window, start, end,
		                    run->weighted / (double)run->covered);
	sample_run_append(&series->sums, run);
}

/* Adds the interval from the series' latest sample. */
static void cover_until(struct counter_set *set, struct counter_series *series, int64_t end,
                        double value)
{
	int64_t start = series->sums.last_ts;
	if (start < 0 || isnan(value) || !window_counts(&set->report->window, start, end))
		return;
	int64_t inside = window_clip(&set->report->window, start, end);
	struct sample_run interval = { .sum = inside == end - start
		                                      ? value
		                                      : value * (double)inside /
		                                                (double)(end - start) };
	sample_run_cover(&interval, value, inside);
	cover(set, series, &interval, start, end);
	if (set->wants_residency)
		residency_add(&set->residency, series->track_id, value, inside);
}

static void add_residency(struct counter_set *set, const struct buffer *tally)
{
	TALLY_FOREACH(residency, row, tally)
		if (map_find(&set->series, KEY(row->track_id)))
			residency_add(&set->residency, row->track_id,
			              INT_CELL(row->value_bits).real, row->dur);
	if (set->residency.count > MAX_RESIDENCY_ROWS)
		error_set(set->report->error, -E2BIG,
		          "these counters took over %d different values; --residency suits those "
		          "with few, such as --name '*freq'",
		          MAX_RESIDENCY_ROWS);
}

static void add_tallies(void *context, const struct buffer tallies[MAX_TALLIES])
{
	struct counter_set *set = context;
	TALLY_FOREACH(sample_run, run, &tallies[TALLY_SAMPLE_RUNS]) {
		struct counter_series *series = map_find(&set->series, KEY(run->track_id));
		if (!series)
			continue;
		struct sample_run *sums = &series->sums;
		cover_until(set, series, run->first_ts,
		            run->looks_backward ? run->first_sample : sums->last_sample);
		cover(set, series, run, run->first_ts, run->last_ts);
		sums->looks_backward = run->looks_backward;
		sums->samples += run->samples;
		sums->last_ts = run->last_ts;
		sums->last_sample = run->last_sample;
	}
	if (set->wants_residency)
		add_residency(set, &tallies[TALLY_RESIDENCY]);
}

static void stop_awaiting(struct counter_set *set, struct counter_series *series)
{
	series->awaits_sample = false;
	set->n_awaiting--;
}

static void add_next_samples(void *context, const struct buffer tallies[MAX_TALLIES])
{
	struct counter_set *set = context;
	TALLY_FOREACH(sample_run, run, &tallies[TALLY_SAMPLE_RUNS]) {
		struct counter_series *series = map_find(&set->series, KEY(run->track_id));
		if (!series || !series->awaits_sample)
			continue;
		cover_until(set, series, run->first_ts, run->first_sample);
		stop_awaiting(set, series);
	}
}

struct last_rows {
	struct counter_set *set;
	struct buffer tracks;
};

static void note_last_row(void *context, const void *entry)
{
	struct last_rows *rows = context;
	const struct track *track = entry;
	const struct counter_series *series = map_find(&rows->set->series, KEY(track->id));
	if (series && series->awaits_sample)
		buffer_append(&rows->tracks, track, sizeof(*track));
}

/* A counter that has stopped would have the rest of the session read in vain. A sample gives the
 * row before it a value, so the patches tell whether there is another. */
static void give_up_on_stopped(struct counter_set *set, int64_t ts)
{
	struct last_rows rows = { .set = set };
	struct moment moment;
	moment_open(&moment, set->report->reader, VIEW_COUNTERS, ts);
	moment_visit(&moment, LEDGER_TRACKS, note_last_row, &rows);
	TALLY_FOREACH(track, track, &rows.tracks)
		if (moment_outcome(&moment, TABLE_COUNTER, track->row,
		                   COLUMN_OF(counter_row, value), INT_CELL(NULL_INT))
		            .integer == NULL_INT)
			stop_awaiting(set, map_find(&set->series, KEY(track->id)));
	moment_close(&moment);
	buffer_done(&rows.tracks);
}

/* The end of the window is covered by a backward counter's first sample after it. That is sought
 * in ever longer stretches. */
static void look_ahead(struct counter_set *set, struct moment *moment)
{
	struct reader *reader = set->report->reader;
	struct tally_request request = { .wanted = 1 << TALLY_SAMPLE_RUNS,
		                         .visit = add_next_samples,
		                         .context = set };
	struct page_range left = reader_segments(reader, VIEW_COUNTERS, moment->ts, INT64_MAX);
	for (int64_t step = 1; set->n_awaiting && left.first < left.end; step *= 2) {
		if (step == 4)
			give_up_on_stopped(set, moment->ts);
		left.first = MIN(left.first + step, left.end);
		int64_t last = reader_segment(reader, VIEW_COUNTERS, left.first - 1)->last.ts;
		if (set->n_awaiting)
			moment_move(moment, saturating_add(last, 1), &request);
	}
}

static void cover_the_end(struct counter_set *set, struct moment *moment)
{
	int64_t until = set->report->window.until;
	struct counter_series *series;
	MAP_FOREACH(series, &set->series) {
		if (!series->sums.looks_backward)
			cover_until(set, series, until, series->sums.last_sample);
		series->awaits_sample = series->sums.looks_backward;
		set->n_awaiting += (size_t)series->awaits_sample;
	}
	look_ahead(set, moment);
}

void counter_set_read(struct counter_set *set)
{
	struct report *report = set->report;
	set->series = MAP_OF(counter_series);
	set->residency = MAP_OF(residency);
	bool is_stored = select_tracks(set) || !set->wants_residency;
	if (set->series.count == 0)
		return;

	struct moment moment;
	moment_open(&moment, report->reader, VIEW_COUNTERS, report->window.since);
	moment_visit(&moment, LEDGER_TRACKS, carry_in, set);

	struct counters_focus focus = { .longest_run = INT64_MAX,
		                        .residents = is_stored ? NULL : &set->series };
	if (set->wants_trend && focus_on_trend(report, &focus))
		is_stored = false;
	moment_move(&moment, report->window.limit,
	            &(struct tally_request){ .wanted = 1U << TALLY_SAMPLE_RUNS |
	                                               (unsigned)set->wants_residency
	                                                       << TALLY_RESIDENCY,
	                                     .focus = is_stored ? NULL : &focus,
	                                     .visit = add_tallies,
	                                     .context = set });
	cover_the_end(set, &moment);
	moment_close(&moment);
}

void counter_set_done(struct counter_set *set)
{
	map_done(&set->series);
	map_done(&set->residency);
	arena_done(&set->trends);
}
