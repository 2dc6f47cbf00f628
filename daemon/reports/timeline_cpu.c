/* A track for each CPU. With too many slices, the window is cut into columns that each say how busy
 * the CPU was and with whom, and into steps of several columns, with each thread's exact time. */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/reports/clusters.h"
#include "daemon/reports/timeline_waits.h"
#include "pipeline/views/sched.h"

#define COLUMNS_PER_STEP 20
/* Of `detail`, for the columns of all CPUs together. */
#define COLUMN_COST 4

/* clang-format off */
#define SLICE_COLUMNS(X) \
	X(INT, track) X(INT, offset_ns) X(INT, dur_ns) X(INT, utid) X(INT, priority) \
	X(INT, end_state_text) X(INT, reason_text) X(INT, wait_ns) X(INT, waker_utid) X(INT, waker_cpu)
SHAPE(drawn_slice, SLICE_COLUMNS, 0);

#define TOTAL_COLUMNS(X) X(INT, offset_ns) X(INT, utid) X(INT, cpu_ns)
SHAPE(step_total, TOTAL_COLUMNS, 0);
/* clang-format on */

struct drawn_cpu {
	int64_t ucpu;
	struct drawn_track *track; /* NULL if there are too many */
	struct sched_row latest;   /* without its text */
	struct span column;
	int64_t longest_ns; /* of the column's threads */
};
MAP_SHAPE(drawn_cpu, 1);

struct share {
	int64_t utid, ucpu;
	int64_t ns, count;
};
MAP_SHAPE(share, 2);

struct total {
	int64_t utid;
	int64_t is_idle;
	int64_t ns;
};
MAP_SHAPE(total, 1);

struct cpus {
	struct timeline *timeline;
	struct map clusters, drawn;
	struct waits waits;
	/* At a coarser resolution. */
	struct map shares, totals; /* in the column, and in its step */
	int64_t column_start, column_end, step_start;
	size_t most_totals; /* in one step */
};

static struct drawn_cpu *cpu_of(struct cpus *cpus, int64_t ucpu)
{
	struct drawn_cpu *cpu = map_find(&cpus->drawn, KEY(ucpu));
	if (cpu)
		return cpu;
	struct timeline *timeline = cpus->timeline;
	struct drawn_track *track = timeline_track(timeline, PART_CPU, ucpu, 0);
	if (track) {
		const struct clustered_cpu *known = map_find(&cpus->clusters, KEY(ucpu));
		const struct text *cluster = known ? known->cluster : NULL;
		track->row.kind = TEXT("cpu");
		track->row.position = ucpu;
		track->row.cluster = cluster;
		timeline_name_track(timeline, track, "Cpu ",
		                    pool_printf(&timeline->text_pool, "%" PRId64 "%s%.*s%s",
		                                ucpu % CPUS_PER_MACHINE, cluster ? " (" : "",
		                                TEXT_PRINTF(cluster), cluster ? ")" : ""),
		                    ucpu / CPUS_PER_MACHINE);
	}
	return map_put(&cpus->drawn, &(struct drawn_cpu){ .ucpu = ucpu, .track = track });
}

static void visit_slices(struct cpus *cpus, timeline_visitor *visit)
{
	struct timeline *timeline = cpus->timeline;
	const struct window *window = &timeline->report->window;
	timeline_visit_under_way(timeline, TABLE_SCHED, VIEW_SCHED, LEDGER_CPUS, window->since,
	                         visit, cpus);
	timeline_visit_rows(timeline, TABLE_SCHED, window->since, window->limit - 1, visit, cpus);
}

static void send_slice(struct cpus *cpus, const struct drawn_cpu *cpu, const struct sched_row *row,
                       struct wait wait)
{
	struct timeline *timeline = cpus->timeline;
	struct drawn_slice slice = { cpu->track->row.track,
		                     timeline_offset(timeline, row->ts),
		                     row->dur < 0 ? NULL_INT : row->dur,
		                     timeline_thread(timeline, row->utid),
		                     row->priority,
		                     .wait_ns = wait.dur,
		                     .waker_cpu = wait.waker_cpu };
	slice.end_state_text = timeline_text(timeline, row->end_state);
	slice.reason_text = timeline_text(timeline, wake_reason_name(wait.reason));
	slice.waker_utid = timeline_thread(timeline, wait.waker_utid);
	timeline_row(timeline, &slice);
}

/* Idle time is left out, unless it is all that says where an open slice stopped. */
static void take_slice(void *context, const void *any_row)
{
	struct cpus *cpus = context;
	const struct sched_row *row = any_row;
	struct report *report = cpus->timeline->report;
	struct drawn_cpu *cpu = cpu_of(cpus, row->cpu);
	bool is_idle = report_thread(report, row->utid)->is_idle;
	bool follows_open = cpu->latest.dur < 0;
	cpu->latest.dur = is_idle ? 0 : row->dur;
	if (!cpu->track || (is_idle && !follows_open) ||
	    (row->dur >= 0 && !window_counts(&report->window, row->ts, row->ts + row->dur)))
		return;
	send_slice(cpus, cpu, row, is_idle ? UNKNOWN_WAIT : waits_before(&cpus->waits, row));
}

/* Adds the part of the CPU's latest slice that is in the column. */
static void add_share(struct cpus *cpus, const struct drawn_cpu *cpu)
{
	const struct sched_row *row = &cpu->latest;
	int64_t ns = MIN(row->ts + row->dur, cpus->column_end) - MAX(row->ts, cpus->column_start);
	if (ns <= 0)
		return;
	const int64_t *key = KEY(row->utid, cpu->ucpu);
	struct share *share = map_find(&cpus->shares, key);
	if (!share)
		share = map_get(&cpus->shares, key);
	share->ns += ns;
	share->count++;
}

static struct total *total_of(struct cpus *cpus, int64_t utid)
{
	struct total *total = map_find(&cpus->totals, KEY(utid));
	if (total)
		return total;
	/* Not report_thread(), which would keep every thread of a long window. */
	struct scan scan = { 0 };
	scan_start_at_id(&scan, cpus->timeline->report->reader, TABLE_THREAD, utid);
	const struct thread_row *thread = scan_next(&scan);
	bool is_idle = thread && thread->is_idle == 1;
	scan_stop(&scan);
	return map_put(&cpus->totals, &(struct total){ utid, is_idle, 0 });
}

static int by_time_spent(const void *a, const void *b)
{
	const struct total *first = *(void *const *)a, *second = *(void *const *)b;
	return first->ns != second->ns
	               ? (first->ns < second->ns) - (first->ns > second->ns)
	               : (first->utid > second->utid) - (first->utid < second->utid);
}

/* The threads that ran least share one row, if there are too many. */
static void end_step(struct cpus *cpus)
{
	struct timeline *timeline = cpus->timeline;
	struct step_total others = { timeline_offset(timeline, cpus->step_start), NULL_INT, 0 };
	void **totals = map_sorted(&cpus->totals);
	if (cpus->totals.count > cpus->most_totals)
		qsort(totals, cpus->totals.count, sizeof(*totals), by_time_spent);
	for (size_t i = 0; i < cpus->totals.count; i++) {
		const struct total *total = totals[i];
		if (i >= cpus->most_totals)
			others.cpu_ns += total->ns;
		else if (total->ns > 0)
			timeline_row(timeline,
			             &(struct step_total){ others.offset_ns,
			                                   timeline_thread(timeline, total->utid),
			                                   total->ns });
	}
	if (others.cpu_ns > 0)
		timeline_row(timeline, &others);
	free(totals);
	map_done(&cpus->totals);
	cpus->step_start = cpus->column_end;
}

static void gather_column(struct cpus *cpus)
{
	const struct share *share;
	MAP_FOREACH(share, &cpus->shares) {
		struct total *total = total_of(cpus, share->utid);
		struct drawn_cpu *cpu = cpu_of(cpus, share->ucpu);
		if (total->is_idle)
			continue;
		total->ns = saturating_add(total->ns, share->ns);
		cpu->column.covered_ns += share->ns;
		cpu->column.count += share->count;
		if (share->ns > cpu->longest_ns) {
			cpu->longest_ns = share->ns;
			cpu->column.utid = share->utid;
		}
	}
	map_done(&cpus->shares);
}

static void start_column(struct cpus *cpus, int64_t ts)
{
	const struct timeline *timeline = cpus->timeline;
	cpus->column_start = ts;
	cpus->column_end = MIN(saturating_add(ts, timeline->parts[PART_CPU].resolution_ns),
	                       timeline->report->window.until);
}

static void end_column(struct cpus *cpus)
{
	struct drawn_cpu *cpu;
	MAP_FOREACH(cpu, &cpus->drawn)
		add_share(cpus, cpu);
	gather_column(cpus);
	MAP_FOREACH(cpu, &cpus->drawn) {
		cpu->column.start = cpus->column_start;
		cpu->column.end = cpus->column_end;
		if (cpu->track && cpu->column.count > 0)
			buffer_append(&cpu->track->spans, &cpu->column, sizeof(cpu->column));
		cpu->column = (struct span){ 0 };
		cpu->longest_ns = 0;
	}
	if (cpus->column_end - cpus->step_start == cpus->timeline->totals_step_ns ||
	    cpus->column_end == cpus->timeline->report->window.until)
		end_step(cpus);
	start_column(cpus, cpus->column_end);
}

static void end_columns_until(struct cpus *cpus, int64_t ts)
{
	while (cpus->column_end <= ts && cpus->column_start < cpus->column_end)
		end_column(cpus);
}

static void add_to_columns(void *context, const void *any_row)
{
	struct cpus *cpus = context;
	const struct sched_row *row = any_row;
	end_columns_until(cpus, row->ts);
	struct drawn_cpu *cpu = cpu_of(cpus, row->cpu);
	add_share(cpus, cpu);
	cpu->latest = *row;
	cpu->latest.end_state = NULL;
}

static void send_columns(struct cpus *cpus)
{
	struct timeline *timeline = cpus->timeline;
	const struct window *window = &timeline->report->window;
	int64_t fitting = timeline->detail / COLUMN_COST / (int64_t)MAX(cpus->clusters.count, 1);
	int64_t resolution = timeline_resolution(
		timeline, MIN(MAX(fitting, COLUMNS_PER_STEP * 4), MOST_COLUMNS));
	timeline->parts[PART_CPU].resolution_ns = resolution;
	timeline->totals_step_ns = resolution * COLUMNS_PER_STEP;
	cpus->most_totals =
		(size_t)(timeline->detail / (window_length(window) / timeline->totals_step_ns + 1));
	cpus->step_start = window->since;
	start_column(cpus, window->since);
	visit_slices(cpus, add_to_columns);
	end_columns_until(cpus, INT64_MAX);
}

/* They are in no column, yet a thread that spins for ever is just what one looks for. */
static void send_open_slices(struct cpus *cpus)
{
	const struct drawn_cpu *cpu;
	MAP_FOREACH(cpu, &cpus->drawn)
		if (cpu->track && cpu->latest.dur < 0 && !total_of(cpus, cpu->latest.utid)->is_idle)
			send_slice(cpus, cpu, &cpu->latest, UNKNOWN_WAIT);
}

void timeline_send_cpus(struct timeline *timeline)
{
	struct cpus cpus = { timeline, clusters_load(timeline->report->reader), MAP_OF(drawn_cpu),
		             .shares = MAP_OF(share), .totals = MAP_OF(total) };
	bool is_coarse = timeline_count_rows(timeline, TABLE_SCHED, VIEW_SCHED) > timeline->detail;
	timeline_table(timeline, &step_total_shape);
	if (is_coarse)
		send_columns(&cpus);
	timeline_table(timeline, &drawn_slice_shape);
	if (is_coarse) {
		send_open_slices(&cpus);
	} else {
		waits_start(&cpus.waits, timeline->report);
		visit_slices(&cpus, take_slice);
		waits_done(&cpus.waits);
	}
	map_done(&cpus.clusters);
	map_done(&cpus.drawn);
	map_done(&cpus.shares);
	map_done(&cpus.totals);
}
