/* The selected counter tracks, each summed up over the window from the counter view's tallies. */
#pragma once

#include "daemon/reports/report.h"
#include "daemon/reports/sparkline.h"
#include "pipeline/views/counters_tally.h"

struct counter_series {
	int64_t track_id;
	const struct text *name, *unit;
	int64_t gpu, cpu, pid;
	/* Its last_ts and last_sample are of the latest sample so far; last_ts is -1 before any. */
	struct sample_run sums;
	int64_t covered_from, covered_to;
	int64_t awaits_sample; /* the first after the window */
	struct sparkline *trend;
};

struct counter_set {
	struct report *report;
	bool wants_trend, wants_residency;

	size_t n_tracks;  /* selected or not */
	unsigned sources; /* that the selected ones may come from */
	struct map series;
	struct map residency;
	size_t n_awaiting;
	struct arena trends;
};

/* Fills a set that is zeroed but for its first three fields. */
void counter_set_read(struct counter_set *set);
void counter_set_done(struct counter_set *set);

/* Adds the columns from `covered` on of a later run. */
void sample_run_append(struct sample_run *run, const struct sample_run *later);

/* How many of the counter view's segments the window touches. */
int64_t count_window_segments(struct report *report);
/* Sets the focus to cut runs finely enough for a sparkline. Returns false if the stored ones are.
 */
bool focus_on_trend(struct report *report, struct counters_focus *focus);
