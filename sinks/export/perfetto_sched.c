/* What each CPU and thread is doing when the window starts. A trace can only put a thread in a wait
 * by switching it out, so one CPU runs every waiting thread for no time at the edge. */
#include <stdlib.h>

#include "pipeline/base/sort.h"
#include "pipeline/views/sched.h"
#include "pipeline/views/task_state.h"
#include "sinks/export/perfetto_cut.h"

/* The ledger has only the phase of a state, and the rest costs a replay of the row's segment. Those
 * of this many recent segments are read, and this many older ones of threads that are not asleep.
 * Those from before the horizon share one page. */
#define RECENT_SEGMENTS 16
#define MAX_OLD_ROWS 64

#define DEFAULT_PRIORITY 120
#define RAW_STATE_LIMIT 0x2000

struct spelling {
	int64_t machine, hash, raw;
};
MAP_SHAPE(spelling, 2);

struct carrier {
	struct cut *cut;
	struct fold *fold;
	int64_t recent_rows; /* the number of the first */
	int old_rows_read;
	struct map spellings;
	/* For each machine, the CPU that runs the waiting threads, and the switch that is to come
	 * on it. */
	const struct cpu *cpus[MAX_MACHINES];
	struct ftrace_fact switches[MAX_MACHINES];
};

static uint32_t lane_of(const struct cpu *cpu)
{
	return lane_id(FACT_FTRACE, (uint32_t)(cpu->ucpu / CPUS_PER_MACHINE),
	               (uint32_t)(cpu->ucpu % CPUS_PER_MACHINE));
}

/* The kernel's number for a state, or NULL. */
static int64_t raw_state(struct carrier *carrier, int64_t machine, const struct text *state)
{
	struct spelling *known = map_find(&carrier->spellings, KEY(machine, text_hash(state)));
	if (known)
		return known->raw;
	struct spelling spelling = { machine, text_hash(state), NULL_INT };
	char letters[TASK_STATE_SIZE];
	for (int64_t raw = 0; state && raw < RAW_STATE_LIMIT && spelling.raw == NULL_INT; raw++)
		if (task_state_spell(raw, carrier->cut->machines[machine].kernel_version,
		                     letters) &&
		    bytes_equal(text_bytes(state), letters))
			spelling.raw = raw;
	map_put(&carrier->spellings, &spelling);
	return spelling.raw;
}

static struct thread_state_row open_row_of(struct carrier *carrier, const struct thread *thread)
{
	static const struct text states[] = {
		[PHASE_WOKEN] = TEXT_LITERAL("R"),      [PHASE_RUNNABLE] = TEXT_LITERAL("R"),
		[PHASE_PREEMPTED] = TEXT_LITERAL("R+"), [PHASE_BLOCKED] = TEXT_LITERAL("D"),
		[PHASE_SLEEPING] = TEXT_LITERAL("S"),
	};
	struct thread_state_row row;
	bool is_worth_reading =
		thread->row >= carrier->recent_rows ||
		thread->row_ts < reader_horizon(carrier->cut->reader) ||
		(thread->phase < PHASE_SLEEPING && carrier->old_rows_read++ < MAX_OLD_ROWS);
	if (is_worth_reading && find_by_time(carrier->cut, TABLE_THREAD_STATE, thread->row_ts,
	                                     COLUMN_OF(thread_state_row, utid), thread->utid, &row))
		return row;
	row_set_null(&thread_state_row_shape, &row);
	row.state = TEXT_AT(states, thread->phase, NULL);
	if (thread->io_wait)
		row.io_wait = true;
	return row;
}

static void switch_to(struct cut *cut, const struct cpu *cpu, struct ftrace_fact *fact, int64_t tid,
                      int64_t priority)
{
	fact->type = FTRACE_SWITCH;
	fact->tid = tid;
	fact->priority = priority;
	write_ftrace(cut, lane_of(cpu), fact);
	fact->emitter = tid;
}

/* A blocked reason has to follow the switch that starts the wait, which comes with the next thread.
 */
struct reason {
	const struct cpu *cpu;
	struct ftrace_fact fact;
};

static void carry_thread(struct carrier *carrier, const struct thread *thread,
                         struct buffer *reasons, struct pool *pool)
{
	struct cut *cut = carrier->cut;
	struct thread_state_row row = open_row_of(carrier, thread);
	const struct cpu *cpu = carrier->cpus[thread->machine];
	struct thread_row waker;
	int64_t state = raw_state(carrier, thread->machine, row.state);
	if (row.waker_utid != NULL_INT && find_by_id(cut, TABLE_THREAD, row.waker_utid, &waker)) {
		write_ftrace(cut, cut->first_cpus[thread->machine],
		             &(struct ftrace_fact){ .ts = cut->edge,
		                                    .type = FTRACE_WAKING,
		                                    .emitter = waker.tid,
		                                    .tid = thread->tid });
		return;
	}
	if (!cpu || state == NULL_INT)
		return;
	struct ftrace_fact *next = &carrier->switches[thread->machine];
	switch_to(cut, cpu, next, thread->tid, DEFAULT_PRIORITY);
	next->value = state;
	struct reason reason = { cpu,
		                 { .ts = cut->edge,
		                   .type = FTRACE_BLOCKED,
		                   .value = row.io_wait,
		                   .other_name = pool_add_text(pool, row.blocked_function),
		                   .tid = thread->tid } };
	if (row.io_wait != NULL_INT)
		buffer_append(reasons, &reason, sizeof(reason));
}

/* Only the newest living thread with a tid can be named by it. */
static bool can_be_carried(struct fold *fold, const struct thread *thread, const struct map *older)
{
	return thread->row != NO_ROW && thread->phase != PHASE_RUNNING &&
	       thread_is_alive(fold, thread) && !map_find(older, &thread->utid);
}

struct shadowed {
	int64_t utid;
};
MAP_SHAPE(shadowed, 1);

/* Newest row first, so that each page is replayed once. */
static void carry_threads(struct carrier *carrier, struct buffer *reasons, struct pool *pool)
{
	const struct map *ledger = fold_map(carrier->fold, LEDGER_THREADS);
	struct sort_item *items = xcalloc(2 * ledger->count + 1, sizeof(*items));
	struct map older = MAP_OF(shadowed);
	size_t count = 0;
	const struct thread *thread;
	MAP_FOREACH(thread, ledger)
		if (thread_is_alive(carrier->fold, thread))
			map_get(&older, &thread->older);
	MAP_FOREACH(thread, ledger)
		if (can_be_carried(carrier->fold, thread, &older))
			items[count++] = (struct sort_item){ thread->row, thread };
	const struct sort_item *sorted = sort_items(items, items + count, count);
	while (count-- > 0)
		carry_thread(carrier, sorted[count].value, reasons, pool);
	map_done(&older);
	free(items);
}

/* After a loss, a CPU may seem to run a thread that has since been seen elsewhere. */
static bool is_outdated(struct fold *fold, const struct cpu *cpu)
{
	const struct thread *thread = map_find(fold_map(fold, LEDGER_THREADS), &cpu->utid);
	return thread && !thread->is_idle && thread->row_ts > cpu->row_ts;
}

static void carry_cpu(struct carrier *carrier, const struct cpu *cpu)
{
	struct cut *cut = carrier->cut;
	int64_t machine = cpu->ucpu / CPUS_PER_MACHINE;
	struct thread_row thread;
	struct sched_row row;
	find_by_time(cut, TABLE_SCHED, cpu->row_ts, COLUMN_OF(sched_row, cpu), cpu->ucpu, &row);
	if (!find_by_id(cut, TABLE_THREAD, cpu->utid, &thread))
		return;
	struct ftrace_fact first = { .ts = MAX(cut->edge - is_outdated(carrier->fold, cpu), 0) };
	if (cpu->row == NO_ROW) /* a first compact switch opens none */
		write_switch(cut, lane_of(cpu),
		             &(struct switch_fact){ .ts = cut->edge,
		                                    .next_tid = thread.tid,
		                                    .next_name = thread.name });
	else
		switch_to(cut, cpu,
		          cpu == carrier->cpus[machine] ? &carrier->switches[machine] : &first,
		          thread.tid, row.priority != NULL_INT ? row.priority : DEFAULT_PRIORITY);
}

void carry_sched(struct cut *cut)
{
	struct moment moment;
	struct carrier carrier = { .cut = cut, .spellings = MAP_OF(spelling) };
	carrier.fold = moment_open(&moment, cut->reader, VIEW_SCHED, cut->since);
	struct page_range held = reader_segments(cut->reader, VIEW_SCHED, 0, INT64_MAX);
	if (moment.segment - RECENT_SEGMENTS >= held.first)
		carrier.recent_rows =
			rows_through(cut, TABLE_THREAD_STATE, moment.segment - RECENT_SEGMENTS);
	carry_tasks(cut, carrier.fold);

	const struct map *ledger = fold_map(carrier.fold, LEDGER_CPUS);
	void **cpus = map_sorted(ledger);
	for (size_t i = 0; i < ledger->count; i++) {
		const struct cpu *cpu = cpus[i];
		int64_t machine = cpu->ucpu / CPUS_PER_MACHINE;
		if (cpu->row != NO_ROW &&
		    !(carrier.cpus[machine] && is_outdated(carrier.fold, cpu)))
			carrier.cpus[machine] = cpu;
		carrier.switches[machine].ts = cut->edge;
	}
	struct buffer reasons = { 0 };
	struct pool pool = { 0 };
	carry_threads(&carrier, &reasons, &pool);
	for (size_t i = 0; i < ledger->count; i++)
		carry_cpu(&carrier, cpus[i]);
	TALLY_FOREACH(reason, reason, &reasons)
		write_ftrace(cut, lane_of(reason->cpu), &reason->fact);
	free(cpus);
	pool_done(&pool);
	buffer_done(&reasons);
	map_done(&carrier.spellings);
	moment_close(&moment);
}
