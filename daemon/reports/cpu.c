/* `cpu`: time on the CPUs, by who had it or by where. */
#include <stdlib.h>

#include "daemon/reports/clusters.h"
#include "daemon/reports/report.h"
#include "pipeline/views/sched.h"
#include "sinks/store/moment.h"

enum grouping { BY_PROCESS, BY_THREAD, BY_PROCESS_AND_CLUSTER, BY_CPU, BY_CLUSTER };

/* clang-format off */
#define USAGE_COLUMNS(X) \
	X(INT, owner) X(INT, place) /* the key */ \
	X(INT, pid) X(TEXT, process) X(INT, tid) X(TEXT, thread) \
	X(INT, cpu) X(TEXT, cluster) X(TEXT, cpus) \
	X(INT, cpu_ns) X(INT, slices) X(INT, mean_ns) X(REAL, share_pct) X(REAL, core_pct) \
	X(INT, idle_ns) X(REAL, busy_pct) X(REAL, mean_khz) X(INT, open_ns) \
	X(INT, unselected_ns) X(INT, clocked_ns) X(REAL, khz_ns)
SHAPE(usage, USAGE_COLUMNS, 2);
/* clang-format on */

struct thread_time {
	int64_t utid;
	struct cpu_time on_cluster[MAX_TYPED_CLUSTERS];
	int64_t open_ns[MAX_TYPED_CLUSTERS];
};
MAP_SHAPE(thread_time, 1);

struct cpu_usage {
	struct report *report;
	enum grouping by;
	struct map cpus; /* of struct clustered_cpu */
	struct map threads;
	struct map usages;
};

static bool is_by_place(const struct cpu_usage *self)
{
	return self->by >= BY_CPU;
}

static bool selects_cpu(const struct report *report, int64_t ucpu)
{
	return number_set_has(&report->cpus, ucpu % CPUS_PER_MACHINE) &&
	       number_set_has(&report->machines, ucpu / CPUS_PER_MACHINE);
}

/* Shares are of every thread's time, so by owner the threads are chosen only at the end. */
static bool selects(void *context, int64_t utid, int64_t ucpu)
{
	struct cpu_usage *self = context;
	return is_by_place(self) ? report_thread(self->report, utid)->is_selected
	                         : selects_cpu(self->report, ucpu);
}

static bool needs_focus(const struct cpu_usage *self)
{
	const struct report *report = self->report;
	if (is_by_place(self))
		return report->pids.count || report->tids.count || report->process_glob ||
		       report->name_glob;
	return report->cpus.count || report->machines.count;
}

static void add_to_place(struct cpu_usage *self, const struct cpu_tally *tally, int64_t open_ns)
{
	const struct clustered_cpu *cpu = map_find(&self->cpus, KEY(tally->ucpu));
	if (!cpu || !selects_cpu(self->report, cpu->ucpu))
		return;
	struct usage *usage = map_get(
		&self->usages, KEY(0, self->by == BY_CPU ? cpu->ucpu : text_hash(cpu->cluster)));
	usage->cpu = cpu->cpu;
	usage->cluster = cpu->cluster;
	usage->cpu_ns += tally->cpu_ns;
	usage->slices += tally->slices;
	usage->idle_ns += tally->idle_ns;
	usage->unselected_ns += tally->unselected_ns;
	usage->clocked_ns += tally->clocked_ns;
	usage->khz_ns += tally->khz_ns;
	usage->open_ns += open_ns;
}

static void add_tallies(void *context, const struct buffer tallies[MAX_TALLIES])
{
	struct cpu_usage *self = context;
	if (is_by_place(self)) {
		TALLY_FOREACH(cpu_tally, tally, &tallies[TALLY_CPUS])
			add_to_place(self, tally, 0);
		return;
	}
	TALLY_FOREACH(thread_tally, tally, &tallies[TALLY_THREADS]) {
		struct thread_time *time = map_find(&self->threads, KEY(tally->utid));
		time = time ? time : map_get(&self->threads, KEY(tally->utid));
		for (int64_t cluster = 0; cluster < MAX_TYPED_CLUSTERS; cluster++) {
			time->on_cluster[cluster].ns += time_on_cluster(tally, cluster)->ns;
			time->on_cluster[cluster].slices += time_on_cluster(tally, cluster)->slices;
		}
	}
}

/* `part` is in the terms of a selected thread's slice. */
static void add_part(struct cpu_usage *self, int64_t utid, struct cpu_tally part, int64_t open_ns)
{
	const struct clustered_cpu *cpu = map_find(&self->cpus, KEY(part.ucpu));
	if (report_thread(self->report, utid)->is_idle) {
		part = (struct cpu_tally){ part.ucpu, .idle_ns = part.cpu_ns };
		open_ns = 0;
	} else if (!selects(self, utid, part.ucpu)) {
		part = (struct cpu_tally){ part.ucpu, .unselected_ns = part.cpu_ns };
		open_ns = 0;
	}
	if (is_by_place(self)) {
		add_to_place(self, &part, open_ns);
	} else if (cpu) {
		struct thread_time *time = map_get(&self->threads, KEY(utid));
		int64_t cluster = MIN(cpu->cluster_id, MAX_TYPED_CLUSTERS - 1);
		time->on_cluster[cluster].ns += part.cpu_ns;
		time->on_cluster[cluster].slices += part.slices;
		time->open_ns[cluster] += open_ns;
	}
}

/* The CPUs that have a slice, in an array to free. */
static struct cpu *copy_cpus(struct fold *fold, size_t *count)
{
	struct cpu *cpus = NULL;
	const struct cpu *cpu;
	*count = 0;
	MAP_FOREACH(cpu, fold_map(fold, LEDGER_CPUS))
		if (cpu->row != NO_ROW)
			*ARRAY_PUSH(cpus, *count) = *cpu;
	return cpus;
}

/* Frees the CPUs. Returns whether any of their slices never ends. */
static bool add_slices_across(struct cpu_usage *self, struct moment *moment, struct cpu *cpus,
                              size_t count, bool is_start)
{
	int64_t ts = is_start ? self->report->window.since : self->report->window.until;
	int64_t sign = is_start ? -1 : 1;
	bool has_open = false;
	for (struct cpu *cpu = cpus; cpu < cpus + count; cpu++) {
		int64_t dur = moment_outcome(moment, TABLE_SCHED, cpu->row,
		                             COLUMN_OF(sched_row, dur), INT_CELL(-1))
		                      .integer;
		int64_t so_far = ts - cpu->row_ts;
		cpu_clock_until(cpu, ts);
		has_open |= dur < 0;
		/* One that ends just as the window starts was tallied, but has no part in it. */
		if (dur >= 0)
			add_part(self, cpu->utid,
			         (struct cpu_tally){ cpu->ucpu, sign * so_far,
			                             is_start ? -(dur == so_far) : 1,
			                             .clocked_ns = sign * cpu->clocked_ns,
			                             .khz_ns = (double)sign * cpu->khz_ns },
			         0);
	}
	free(cpus);
	return has_open;
}

static void add_newest_slices(struct cpu_usage *self, struct fold *at_end)
{
	const struct cpu *cpu;
	MAP_FOREACH(cpu, fold_map(at_end, LEDGER_CPUS))
		if (cpu->row != NO_ROW)
			add_part(self, cpu->utid, (struct cpu_tally){ .ucpu = cpu->ucpu },
			         window_clip(&self->report->window, cpu->row_ts, INT64_MAX));
}

static void add_window(struct cpu_usage *self)
{
	const struct window *window = &self->report->window;
	struct reader *reader = self->report->reader;
	struct sched_focus focus = { selects, self };
	struct moment moment;
	size_t count;
	struct cpu *first =
		copy_cpus(moment_open(&moment, reader, VIEW_SCHED, window->since), &count);
	moment_move(&moment, window->limit,
	            &(struct tally_request){ 1U << (is_by_place(self) ? TALLY_CPUS : TALLY_THREADS),
	                                     needs_focus(self) ? &focus : NULL, add_tallies,
	                                     self });
	bool has_open = false;
	if (window->limit == window->until) {
		size_t n_last;
		struct cpu *last = copy_cpus(moment_fold(&moment), &n_last);
		has_open = add_slices_across(self, &moment, last, n_last, false);
	} else {
		add_newest_slices(self, moment_fold(&moment));
	}
	add_slices_across(self, &moment, first, count, true);
	moment_close(&moment);
	if (has_open) {
		add_newest_slices(self, moment_open(&moment, reader, VIEW_SCHED, INT64_MAX));
		moment_close(&moment);
	}
}

/* Returns the time of all threads, selected or not. */
static int64_t group_threads(struct cpu_usage *self)
{
	const struct text *clusters[MAX_TYPED_CLUSTERS] = { 0 };
	const struct clustered_cpu *cpu;
	MAP_FOREACH(cpu, &self->cpus)
		if (self->by == BY_PROCESS_AND_CLUSTER && cpu->cluster)
			clusters[cpu->cluster_id] = cpu->cluster;
	int64_t all_ns = 0;
	struct pool passing = { 0 };
	struct pool *names = self->by == BY_THREAD ? &self->report->pool : &passing;
	/* In order, so that each page of threads is read once. */
	void **times = map_sorted(&self->threads);
	for (size_t place = 0; place < self->threads.count; place++) {
		const struct thread_time *time = times[place];
		if (pool_size(&passing) > MIB)
			pool_done(&passing);
		struct report_thread thread = report_read_thread(self->report, time->utid, names);
		for (size_t i = 0; i < MAX_TYPED_CLUSTERS; i++) {
			all_ns += time->on_cluster[i].ns;
			if (!thread.is_selected ||
			    (time->on_cluster[i].slices == 0 && time->open_ns[i] == 0))
				continue;
			struct usage *usage = map_get(
				&self->usages,
				KEY(self->by == BY_THREAD ? thread.utid : thread.process->group,
			            text_hash(clusters[i])));
			usage->pid = thread.process->pid;
			usage->process = thread.process->name;
			usage->tid = thread.tid;
			usage->thread = self->by == BY_THREAD ? thread.name : NULL;
			usage->cluster = clusters[i];
			usage->cpu_ns += time->on_cluster[i].ns;
			usage->slices += time->on_cluster[i].slices;
			usage->open_ns += time->open_ns[i];
		}
	}
	pool_done(&passing);
	free(times);
	return all_ns;
}

/* Such as "0-3,6". */
static const struct text *list_cpus(struct cpu_usage *self, const struct text *cluster)
{
	bool is_member[CPUS_PER_MACHINE + 1] = { false };
	const struct clustered_cpu *cpu;
	MAP_FOREACH(cpu, &self->cpus)
		is_member[cpu->ucpu % CPUS_PER_MACHINE] |=
			cpu->cluster == cluster && selects_cpu(self->report, cpu->ucpu);
	struct buffer list = { 0 };
	for (int i = 0; i < CPUS_PER_MACHINE; i++) {
		bool follows = i > 0 && is_member[i - 1];
		if (is_member[i] && !(follows && is_member[i + 1]))
			buffer_printf(&list, "%s%d", follows ? "-" : list.size ? "," : "", i);
	}
	const struct text *text = pool_add(&self->report->pool, buffer_bytes(&list));
	buffer_done(&list);
	return text;
}

static void add_rows(struct cpu_usage *self, int64_t all_ns)
{
	struct usage *usage;
	MAP_FOREACH(usage, &self->usages) {
		int64_t recorded_ns = usage->cpu_ns + usage->idle_ns + usage->unselected_ns;
		if (recorded_ns == 0 && usage->slices == 0 && usage->open_ns == 0)
			continue;
		usage->cpus = self->by == BY_CLUSTER ? list_cpus(self, usage->cluster) : NULL;
		usage->mean_ns = rounded_quotient(usage->cpu_ns, usage->slices);
		usage->share_pct = percent_of(usage->cpu_ns, all_ns);
		usage->core_pct = percent_of(usage->cpu_ns, window_length(&self->report->window));
		usage->busy_pct = percent_of(usage->cpu_ns, recorded_ns);
		usage->mean_khz =
			usage->clocked_ns ? usage->khz_ns / (double)usage->clocked_ns : NULL_REAL;
		report_row(self->report, usage);
	}
}

#define OF_AN_OWNER " cpu_ns slices mean_ns share_pct core_pct open_ns"
#define OF_A_PLACE " cpu_ns slices idle_ns busy_pct mean_khz open_ns"

static void run(struct report *report)
{
	static const char *const columns[] = { "pid process" OF_AN_OWNER,
		                               "pid process tid thread" OF_AN_OWNER,
		                               "pid process cluster" OF_AN_OWNER,
		                               "cpu cluster" OF_A_PLACE,
		                               "cluster cpus" OF_A_PLACE };
	enum grouping by = (enum grouping)report_choice(
		report, "by", "process thread process,cluster cpu cluster", BY_PROCESS);
	const struct window *window = &report->window;
	report_table(report, &usage_shape, columns[by], "cpu_ns");
	if (!report_has_scheduling(report) || window->since == window->limit)
		return;
	report_mind_losses(report, SOURCE_FTRACE);

	struct cpu_usage self = { report, by, clusters_load(report->reader), MAP_OF(thread_time),
		                  MAP_OF(usage) };
	add_window(&self);
	add_rows(&self, group_threads(&self));
	map_done(&self.cpus);
	map_done(&self.threads);
	map_done(&self.usages);
}

const struct report_type cpu_report = { "cpu", "by pid tid process name cpu", run };
