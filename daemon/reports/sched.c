/* `sched`: what threads spent their time on, and how long they waited for a CPU once woken. */
#include <stdlib.h>

#include "daemon/reports/quantiles.h"
#include "daemon/reports/wakeup.h"
#include "pipeline/views/sched.h"
#include "sinks/store/moment.h"

/* Once the report has too many latencies to keep, a group still keeps this many. */
#define FEW_LATENCIES 1024

/* clang-format off */
#define STATES_ROW_COLUMNS(X) \
	X(INT, pid) X(TEXT, process) X(INT, tid) X(TEXT, thread) \
	X(INT, running_ns) X(INT, runnable_ns) X(INT, preempted_ns) X(INT, blocked_ns) \
	X(INT, io_wait_ns) X(INT, sleeping_ns) X(INT, other_ns) X(INT, open_ns) X(INT, wakeups) \
	X(INT, latency_p50_ns) X(INT, latency_p99_ns) X(INT, latency_max_ns)
SHAPE(states_row, STATES_ROW_COLUMNS, 0);
/* clang-format on */

struct group {
	int64_t id;
	const struct report_thread *first;
	int64_t phase_ns[PHASE_OTHER + 1];
	int64_t io_wait_ns, open_ns, latency_max_ns;
	struct quantiles latencies;
};
MAP_SHAPE(group, 1);

struct member {
	int64_t utid;
	struct group *group; /* NULL unless the thread is selected */
};
MAP_SHAPE(member, 1);

struct states {
	struct report *report;
	bool is_by_thread;
	struct map members, groups;
	size_t n_latencies;
};

static struct group *group_of(struct states *self, int64_t utid)
{
	const struct member *member = map_find(&self->members, KEY(utid));
	if (member)
		return member->group;
	const struct report_thread *thread = report_thread(self->report, utid);
	struct group *group = NULL;
	if (thread->is_selected) {
		group = map_get(&self->groups,
		                KEY(self->is_by_thread ? utid : thread->process->group));
		group->first = group->first ? group->first : thread;
	}
	map_put(&self->members, &(struct member){ utid, group });
	return group;
}

static void add_latencies(struct states *self, struct group *group, const int64_t *latencies,
                          size_t count)
{
	for (size_t i = 0; i < count; i++) {
		group->phase_ns[PHASE_WOKEN] += latencies[i];
		group->latency_max_ns = MAX(group->latency_max_ns, latencies[i]);
	}
	self->n_latencies += count;
	quantiles_add_all(&group->latencies, latencies, count,
	                  self->n_latencies <= EXACT_QUANTILES ? EXACT_QUANTILES : FEW_LATENCIES);
}

static void add_tallies(void *context, const struct buffer tallies[MAX_TALLIES])
{
	struct states *self = context;
	struct bytes all_latencies = buffer_bytes(&tallies[TALLY_LATENCIES]);
	TALLY_FOREACH(thread_tally, tally, &tallies[TALLY_THREADS]) {
		struct group *group = group_of(self, tally->utid);
		struct bytes latencies;
		if (!bytes_take(&all_latencies, (uint64_t)tally->wakeups * sizeof(int64_t),
		                &latencies) ||
		    !group)
			continue;
		for (int64_t cluster = 0; cluster < MAX_TYPED_CLUSTERS; cluster++)
			group->phase_ns[PHASE_RUNNING] += time_on_cluster(tally, cluster)->ns;
		for (int64_t phase = 0; phase <= PHASE_OTHER; phase++)
			group->phase_ns[phase] +=
				phase == PHASE_WOKEN ? 0 : *time_in_phase(tally, phase);
		group->io_wait_ns += tally->io_wait_ns;
		add_latencies(self, group, (const void *)latencies.at, (size_t)tally->wakeups);
	}
}

static int64_t outcome(struct moment *moment, int64_t row, size_t column, int64_t otherwise)
{
	return moment_outcome(moment, TABLE_THREAD_STATE, row, column, INT_CELL(otherwise)).integer;
}

/* The selected threads that are in a state, in an array to free. */
static struct thread *copy_threads(struct states *self, struct fold *fold, size_t *count)
{
	struct thread *threads = NULL;
	const struct thread *thread;
	*count = 0;
	MAP_FOREACH(thread, fold_map(fold, LEDGER_THREADS))
		if (thread->row != NO_ROW && group_of(self, thread->utid))
			*ARRAY_PUSH(threads, *count) = *thread;
	return threads;
}

/* Frees the threads. */
static void add_states_across(struct states *self, struct moment *moment, struct thread *threads,
                              size_t count, int64_t sign)
{
	int64_t ts = sign < 0 ? self->report->window.since : self->report->window.until;
	for (const struct thread *thread = threads; thread < threads + count; thread++) {
		struct group *group = group_of(self, thread->utid);
		bool closes =
			outcome(moment, thread->row, COLUMN_OF(thread_state_row, dur), -1) >= 0;
		int64_t so_far = closes ? ts - thread->row_ts : 0;
		group->phase_ns[thread->phase] += sign * so_far;
		/* The reason for a wait can come later, even once it has closed. */
		if (thread->phase != PHASE_BLOCKED && thread->blocked_ns == 0)
			continue;
		int64_t io_wait =
			outcome(moment, thread->row - thread->waited_rows_ago,
		                COLUMN_OF(thread_state_row, io_wait), thread->io_wait) == 1;
		group->io_wait_ns +=
			sign * (thread->phase == PHASE_BLOCKED
		                        ? io_wait * so_far
		                        : (io_wait - thread->io_wait) * thread->blocked_ns);
	}
	free(threads);
}

/* Returns whether the trace ever says if a wait was for I/O. */
static bool add_newest_states(struct states *self, struct fold *fold)
{
	const struct thread *thread;
	MAP_FOREACH(thread, fold_map(fold, LEDGER_THREADS)) {
		int64_t open_ns = window_clip(&self->report->window, thread->row_ts, INT64_MAX);
		struct group *group = thread->row != NO_ROW && !thread->has_ended && open_ns > 0
		                              ? group_of(self, thread->utid)
		                              : NULL;
		if (group)
			group->open_ns += open_ns;
	}
	return fold->totals.blocked_reasons > 0;
}

/* Returns what add_newest_states() does. */
static bool add_window(struct states *self)
{
	const struct window *window = &self->report->window;
	struct reader *reader = self->report->reader;
	bool reaches_end = window->limit != window->until;
	struct moment moment;
	size_t count;
	struct thread *first =
		copy_threads(self, moment_open(&moment, reader, VIEW_SCHED, window->since), &count);
	moment_move(&moment, window->limit,
	            &(struct tally_request){ 1U << TALLY_THREADS | 1U << TALLY_LATENCIES, NULL,
	                                     add_tallies, self });
	bool knows_io = reaches_end && add_newest_states(self, moment_fold(&moment));
	if (!reaches_end) {
		size_t n_last;
		struct thread *last = copy_threads(self, moment_fold(&moment), &n_last);
		add_states_across(self, &moment, last, n_last, 1);
	}
	add_states_across(self, &moment, first, count, -1);
	moment_close(&moment);
	if (!reaches_end) {
		knows_io = add_newest_states(self,
		                             moment_open(&moment, reader, VIEW_SCHED, INT64_MAX));
		moment_close(&moment);
	}
	return knows_io;
}

static void add_row(struct report *report, struct group *group, bool knows_io)
{
	const int64_t *ns = group->phase_ns;
	int64_t wakeups = (int64_t)group->latencies.count;
	bool is_present = group->open_ns || wakeups;
	for (size_t i = 0; i < ARRAY_SIZE(group->phase_ns); i++)
		is_present |= ns[i] != 0;
	if (is_present)
		report_row(report,
		           &(struct states_row){
				   group->first->process->pid, group->first->process->name,
				   group->first->tid, group->first->name, ns[PHASE_RUNNING],
				   ns[PHASE_WOKEN] + ns[PHASE_RUNNABLE], ns[PHASE_PREEMPTED],
				   ns[PHASE_BLOCKED], knows_io ? group->io_wait_ns : NULL_INT,
				   ns[PHASE_SLEEPING], ns[PHASE_OTHER], group->open_ns, wakeups,
				   quantiles_percentile(&group->latencies, 50),
				   quantiles_percentile(&group->latencies, 99),
				   wakeups ? group->latency_max_ns : NULL_INT });
}

#define OF_A_GROUP                                                                                 \
	" running_ns runnable_ns preempted_ns blocked_ns io_wait_ns sleeping_ns other_ns open_ns " \
	"wakeups latency_p50_ns latency_p99_ns latency_max_ns"

static void run(struct report *report)
{
	if (report_option(report, "at")) {
		report_wakeup_chain(report);
		return;
	}
	const struct window *window = &report->window;
	struct states self = { report, report_choice(report, "by", "thread process", 0) == 0,
		               MAP_OF(member), MAP_OF(group), 0 };
	report_refuse(report, "cpu chain", "without --at");
	report_table(report, &states_row_shape,
	             self.is_by_thread ? "pid process tid thread" OF_A_GROUP
	                               : "pid process" OF_A_GROUP,
	             "runnable_ns");
	if (!report_has_scheduling(report) || window->since == window->limit)
		return;
	report_mind_losses(report, SOURCE_FTRACE);

	bool knows_io = add_window(&self);
	bool is_approximate = false;
	struct group *group;
	MAP_FOREACH(group, &self.groups) {
		add_row(report, group, knows_io);
		is_approximate |= group->latencies.buckets != NULL;
		quantiles_done(&group->latencies);
	}
	if (is_approximate)
		report_note(report, "there are over a million wakeups, so the percentiles are "
		                    "within 1%% and not exact");
	map_done(&self.members);
	map_done(&self.groups);
}

const struct report_type sched_report = { "sched", "by at chain pid tid process name cpu", run };
