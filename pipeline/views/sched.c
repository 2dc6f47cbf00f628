/* The scheduling view: sched, thread_state and spurious_sched_wakeup, and through tasks.c the
 * threads and processes. */
#include <stdlib.h>

#include "pipeline/views/sched_tally.h"
#include "pipeline/views/task_state.h"

SHAPE_DEFINE(cpu, CPU_COLUMNS, 1);

static struct cached_cpu *load_cpu(struct fold *fold, int64_t machine, int64_t number)
{
	struct sched *sched = fold->cache;
	if (!sched->cpus[machine])
		sched->cpus[machine] = xcalloc(MAX_SOURCES, sizeof(struct cached_cpu));
	struct cached_cpu *cpu = &sched->cpus[machine][number];
	struct map *ledger = fold_map(fold, LEDGER_CPUS);
	int64_t ucpu = unique_cpu(machine, number);
	cpu->saved = map_find(ledger, &ucpu);
	if (!cpu->saved)
		cpu->saved =
			map_put(ledger, &(struct cpu){ ucpu, NO_UTID, NO_ROW, .khz = NULL_INT });
	const struct chunk *sheet = fold->source->sheets[SHEET_CPU];
	const struct cpu_row *rows = (const void *)sheet->rows;
	for (size_t i = 0; i < sheet->count; i++)
		if (rows[i].id == ucpu)
			cpu->cluster = MAX(rows[i].cluster_id, 0);
	cpu->current = map_find(fold_map(fold, LEDGER_THREADS), &cpu->saved->utid);
	return cpu;
}

ALWAYS_INLINE struct cached_cpu *cpu_of(struct fold *fold, uint32_t lane)
{
	struct cached_cpu *cpus = ((struct sched *)fold->cache)->cpus[lane_machine(lane)];
	if (likely(cpus && cpus[lane_source(lane)].saved))
		return &cpus[lane_source(lane)];
	return load_cpu(fold, lane_machine(lane), lane_source(lane));
}

static enum thread_phase phase_of(const char *letters)
{
	if (letters[0] == 'R')
		return letters[1] == '+' ? PHASE_PREEMPTED : PHASE_RUNNABLE;
	if (strchr(letters, 'D'))
		return PHASE_BLOCKED;
	return strcmp(letters, "S") == 0 || strcmp(letters, "I") == 0 ? PHASE_SLEEPING
	                                                              : PHASE_OTHER;
}

ALWAYS_INLINE const struct end_state *end_state_of(struct fold *fold, uint32_t machine, int64_t raw)
{
	struct sched *sched = fold->cache;
	int64_t key = raw * MAX_MACHINES + machine + 1;
	struct end_state *state = &sched->end_states[(uint64_t)key * 0x9e3779b97f4a7c15 >> 58];
	if (unlikely(state->key != key)) {
		char letters[TASK_STATE_SIZE];
		bool valid = task_state_spell(raw, fold->machines[machine].kernel_version, letters);
		state->key = key;
		state->text = valid ? pool_add_string(&fold->pool, letters) : NULL;
		state->phase = valid ? phase_of(letters) : PHASE_OTHER;
	}
	if (unlikely(!state->text))
		fold_count(fold, STAT_task_state_invalid);
	return state;
}

ALWAYS_INLINE void close_state(struct fold *fold, struct thread *thread, int64_t ts)
{
	if (thread->row == NO_ROW)
		return;
	fold_amend(fold, TABLE_THREAD_STATE, thread->row, COLUMN_OF(thread_state_row, dur),
	           INT_CELL(ts - thread->row_ts));
	if (fold_wants(fold, SWEEP))
		tally_state(fold, thread, ts - thread->row_ts);
}

ALWAYS_INLINE struct thread_state_row *open_state(struct fold *fold, struct thread *thread,
                                                  int64_t id, int64_t ts, enum thread_phase phase,
                                                  const struct text *state)
{
	int64_t number = fold_next_row(fold, TABLE_THREAD_STATE);
	/* A blocked reason may come after the waking that ended the wait. */
	bool follows_wait = (phase == PHASE_WOKEN || phase == PHASE_RUNNABLE) &&
	                    thread->waited_rows_ago != NO_ROW;
	int64_t since_wait = thread->waited_rows_ago + number - thread->row;
	thread->waited_rows_ago = follows_wait ? since_wait : is_waiting(phase) ? 0 : NO_ROW;
	thread->blocked_ns = follows_wait ? thread->blocked_ns : 0;
	thread->io_wait = follows_wait ? thread->io_wait : 0;
	thread->phase = phase;
	thread->row = number;
	thread->row_ts = ts;
	thread->row_id = id;
	struct thread_state_row *row = fold_add(fold, TABLE_THREAD_STATE);
	if (row)
		*row = (struct thread_state_row){ .id = id,
			                          .ts = ts,
			                          .dur = -1,
			                          .cpu = NULL_INT,
			                          .utid = thread->utid,
			                          .state = state,
			                          .io_wait = NULL_INT,
			                          .waker_utid = NULL_INT,
			                          .waker_id = NULL_INT,
			                          .irq_context = NULL_INT };
	return row;
}

ALWAYS_INLINE void set_current(struct cached_cpu *cpu, struct thread *thread)
{
	cpu->current = thread;
	cpu->saved->utid = thread->utid;
}

struct context_switch {
	struct thread *prev, *next;
	int64_t prev_state, next_priority;
	bool closes_row;
};

ALWAYS_INLINE void switch_threads(struct fold *fold, uint32_t lane, const void *fact,
                                  struct cached_cpu *cpu, struct context_switch event)
{
	int64_t ts = ((const struct fact *)fact)->ts;
	int64_t id = fact_row_id(lane, fact, 0);
	int64_t second_id = fact_row_id(lane, fact, 1);
	const struct end_state *state = end_state_of(fold, lane_machine(lane), event.prev_state);
	struct cpu *saved = cpu->saved;
	if (saved->row != NO_ROW && event.closes_row) {
		fold_amend(fold, TABLE_SCHED, saved->row, COLUMN_OF(sched_row, dur),
		           INT_CELL(ts - saved->row_ts));
		fold_amend(fold, TABLE_SCHED, saved->row, COLUMN_OF(sched_row, end_state),
		           TEXT_CELL(state->text));
		if (fold_wants(fold, SWEEP))
			tally_slice(fold, cpu, ts);
	}
	set_current(cpu, event.next);
	saved->row = fold_next_row(fold, TABLE_SCHED);
	saved->row_ts = saved->clocked_until = ts;
	saved->clocked_ns = 0;
	saved->khz_ns = 0;
	struct sched_row *row = fold_add(fold, TABLE_SCHED);
	if (row)
		*row = (struct sched_row){ .id = id,
			                   .ts = ts,
			                   .dur = -1,
			                   .cpu = saved->ucpu,
			                   .utid = event.next->utid,
			                   .priority = event.next_priority };

	if (fold_wants(fold, TABLE_SCHED))
		return;
	if (!event.prev->is_idle) {
		if (event.prev->phase == PHASE_RUNNING)
			close_state(fold, event.prev, ts);
		open_state(fold, event.prev, id, ts, state->phase, state->text);
	}
	if (!event.next->is_idle) {
		close_state(fold, event.next, ts);
		struct thread_state_row *running =
			open_state(fold, event.next, second_id, ts, PHASE_RUNNING, TEXT("Running"));
		if (running)
			running->cpu = saved->ucpu;
	}
}

ALWAYS_INLINE void wake(struct fold *fold, int64_t id, int64_t ts, struct thread *thread,
                        const struct thread *waker, int64_t irq_context)
{
	if (thread->is_idle)
		return;
	if (!is_waiting(thread->phase)) {
		struct spurious_wakeup_row *row = fold_add(fold, TABLE_SPURIOUS_WAKEUP);
		if (row)
			*row = (struct spurious_wakeup_row){
				id, ts, thread->row_id, irq_context, thread->utid, waker->utid
			};
		return;
	}
	close_state(fold, thread, ts);
	struct thread_state_row *row = open_state(fold, thread, id, ts, PHASE_WOKEN, TEXT("R"));
	if (row) {
		row->waker_utid = waker->utid;
		row->waker_id = waker->phase == PHASE_RUNNING ? waker->row_id : NULL_INT;
		row->irq_context = irq_context;
	}
}

static void add_blocked_reason(struct fold *fold, struct thread *thread,
                               const struct ftrace_fact *fact)
{
	if (thread->waited_rows_ago == NO_ROW)
		return;
	int64_t row = thread->row - thread->waited_rows_ago;
	int64_t io_wait = fact->value == 1;
	if (thread->blocked_ns)
		tally_of(fold, thread)->io_wait_ns +=
			(io_wait - thread->io_wait) * thread->blocked_ns;
	thread->io_wait = io_wait;
	fold->totals.blocked_reasons++;
	fold_amend(fold, TABLE_THREAD_STATE, row, COLUMN_OF(thread_state_row, io_wait),
	           INT_CELL(fact->value));
	if (fact->other_name)
		fold_amend(fold, TABLE_THREAD_STATE, row,
		           COLUMN_OF(thread_state_row, blocked_function),
		           TEXT_CELL(pool_add_text(&fold->pool, fact->other_name)));
}

ALWAYS_INLINE bool is_before_tracing(struct fold *fold, uint32_t lane, int64_t ts)
{
	if (likely(ts >= fold->machines[lane_machine(lane)].ftrace_start))
		return false;
	fold_count(fold, STAT_ftrace_packet_before_tracing_start);
	return true;
}

ALWAYS_INLINE bool every_cpu_has_data(const struct fold *fold, uint32_t lane, int64_t ts)
{
	return likely(ts >= fold->machines[lane_machine(lane)].ftrace_whole);
}

ALWAYS_INLINE void apply_compact_switch(struct fold *fold, struct tasks *tasks, uint32_t lane,
                                        const struct switch_fact *fact)
{
	if (is_before_tracing(fold, lane, fact->ts))
		return;
	struct cached_cpu *cpu = cpu_of(fold, lane);
	struct thread *next = tasks_thread(tasks, lane_machine(lane), fact->next_tid);
	tasks_name_thread(tasks, next, fact->next_name, RANK_FTRACE);
	if (likely(cpu->current))
		fold_extend_bounds(fold, fact->ts, fact->ts);
	else
		fold_count(fold, STAT_compact_sched_switch_skipped);
	if (cpu->current && every_cpu_has_data(fold, lane, fact->ts))
		switch_threads(fold, lane, fact, cpu,
		               (struct context_switch){ cpu->current, next, fact->prev_state,
		                                        fact->next_priority, true });
	else
		set_current(cpu, next);
}

ALWAYS_INLINE void apply_compact_waking(struct fold *fold, struct tasks *tasks, uint32_t lane,
                                        const struct waking_fact *fact)
{
	if (is_before_tracing(fold, lane, fact->ts))
		return;
	const struct thread *waker = cpu_of(fold, lane)->current;
	if (unlikely(!waker)) {
		fold_count(fold, STAT_compact_sched_waking_skipped);
		return;
	}
	fold_extend_bounds(fold, fact->ts, fact->ts);
	if (every_cpu_has_data(fold, lane, fact->ts))
		wake(fold, fact_row_id(lane, fact, 0), fact->ts,
		     tasks_thread(tasks, lane_machine(lane), fact->tid), waker, fact->irq_context);
}

static void apply_plain_switch(struct fold *fold, struct tasks *tasks, uint32_t lane,
                               const struct ftrace_fact *fact)
{
	struct cached_cpu *cpu = cpu_of(fold, lane);
	struct thread *next = tasks_thread(tasks, lane_machine(lane), fact->tid);
	tasks_name_thread(tasks, next, fact->name, RANK_FTRACE);
	struct thread *prev = tasks_thread(tasks, lane_machine(lane), fact->emitter);
	tasks_name_thread(tasks, prev, fact->other_name, RANK_FTRACE);
	bool follows_on = cpu->current && cpu->current->tid == fact->emitter;
	if (!follows_on && cpu->saved->row != NO_ROW)
		fold_count(fold, STAT_mismatched_sched_switch_tids);
	fold_extend_bounds(fold, fact->ts, fact->ts);
	switch_threads(
		fold, lane, fact, cpu,
		(struct context_switch){ prev, next, fact->value, fact->priority, follows_on });
}

static void apply_emitted(struct fold *fold, struct tasks *tasks, uint32_t lane,
                          struct thread *emitter, const struct ftrace_fact *fact)
{
	int64_t machine = lane_machine(lane);
	int64_t id = fact_row_id(lane, fact, 0);
	switch (fact->type) {
	case FTRACE_WAKING: {
		struct thread *woken = tasks_thread(tasks, machine, fact->tid);
		tasks_name_thread(tasks, woken, fact->name, RANK_FTRACE);
		wake(fold, id, fact->ts, woken, emitter, NULL_INT);
		break;
	}
	case FTRACE_BLOCKED:
		add_blocked_reason(fold, tasks_thread(tasks, machine, fact->tid), fact);
		break;
	case FTRACE_NEW_THREAD:
	case FTRACE_NEW_PROCESS:
		if (fact->tid != 0)
			wake(fold, id, fact->ts, tasks_fork(tasks, emitter, fact), emitter, 0);
		break;
	case FTRACE_RENAME:
		tasks_rename(tasks, machine, fact);
		break;
	case FTRACE_FREE:
		tasks_free(tasks, machine, fact);
		break;
	case FTRACE_BIND:
		if (emitter->upid == NO_UPID || emitter->pid != fact->tid)
			tasks_bind(tasks, machine, fact->emitter, fact->tid);
		break;
	case FTRACE_NAME_PROCESS:
		if (emitter->upid == NO_UPID || emitter->pid != fact->tid)
			tasks_process(tasks, machine, fact->tid);
		break;
	case FTRACE_GPU_MEMORY:
		/* The kernel reports a process's memory once more after it has gone. */
		if (tasks_find_thread(tasks, machine, fact->tid)) {
			tasks_bind(tasks, machine, fact->tid, fact->tid);
			tasks_mention(tasks, machine, fact->tid, fact->ts);
		}
		break;
	default:
		break;
	}
}

static void apply_plain(struct fold *fold, struct tasks *tasks, uint32_t lane,
                        const struct ftrace_fact *fact)
{
	if (is_before_tracing(fold, lane, fact->ts))
		return;
	bool makes_rows = every_cpu_has_data(fold, lane, fact->ts);
	if (fact->type == FTRACE_SWITCH) {
		if (makes_rows)
			apply_plain_switch(fold, tasks, lane, fact);
		return;
	}
	struct thread *emitter = tasks_thread(tasks, lane_machine(lane), fact->emitter);
	fold_extend_bounds(fold, fact->ts, fact->ts);
	if (makes_rows)
		apply_emitted(fold, tasks, lane, emitter, fact);
}

static void set_frequency(struct fold *fold, uint32_t lane, const struct counter_fact *fact)
{
	if (fact->type != COUNTER_CPU_FREQUENCY || (uint64_t)fact->unit >= MAX_SOURCES)
		return;
	struct cpu *cpu =
		cpu_of(fold, lane_id(FACT_SWITCH, lane_machine(lane), (uint32_t)fact->unit))->saved;
	cpu_clock_until(cpu, fact->ts);
	cpu->khz = fact->value;
}

static void apply(struct fold *fold, uint32_t lane, const void *fact)
{
	struct tasks *tasks = &((struct sched *)fold->cache)->tasks;
	enum fact_kind kind = lane_kind(lane);
	if (kind == FACT_SWITCH) {
		apply_compact_switch(fold, tasks, lane, fact);
	} else if (kind == FACT_WAKING) {
		apply_compact_waking(fold, tasks, lane, fact);
	} else if (kind == FACT_FTRACE) {
		apply_plain(fold, tasks, lane, fact);
	} else if (kind == FACT_IDENTITY) {
		tasks_describe(tasks, lane_machine(lane), fact);
	} else if (kind == FACT_FTRACE_FREQUENCY) {
		if (every_cpu_has_data(fold, lane, ((const struct fact *)fact)->ts))
			set_frequency(fold, lane, fact);
	} else {
		const struct mention *mention = fact;
		if (kind == FACT_COUNTER)
			set_frequency(fold, lane, fact);
		int64_t pid = kind == FACT_RENDER_STAGE ? render_stage_pid(fact) : mention->pid;
		if (pid != NULL_INT)
			tasks_mention(tasks, lane_machine(lane), pid, mention->ts);
	}
}

static void resume(struct fold *fold, bool from_start)
{
	tasks_resume(&((struct sched *)fold->cache)->tasks, fold, from_start);
}

/* A CPU remembers its thread even past the thread's end. */
static bool is_on_a_cpu(struct fold *fold, const struct thread *thread)
{
	const struct cpu *cpu;
	MAP_FOREACH(cpu, fold_map(fold, LEDGER_CPUS))
		if (cpu->utid == thread->utid)
			return true;
	return false;
}

static void tidy(struct fold *fold, uint32_t lane, const struct fact *last)
{
	struct sched *sched = fold->cache;
	end_sched_tallies(fold);
	tasks_tidy(&sched->tasks, lane, last, is_on_a_cpu);
	memset(sched->end_states, 0, sizeof(sched->end_states));
}

static void done(struct fold *fold)
{
	struct sched *sched = fold->cache;
	tasks_done(&sched->tasks);
	buffer_done(&sched->wakeups);
	for (size_t i = 0; i < MAX_MACHINES; i++)
		free(sched->cpus[i]);
}

#define MENTIONING_KINDS                                                                    \
	(KIND_BIT(FACT_OBJECT_NAME) | KIND_BIT(FACT_SUBMIT) | KIND_BIT(FACT_RENDER_STAGE) | \
	 KIND_BIT(FACT_TIMELINE) | KIND_BIT(FACT_VULKAN_MEMORY))

const struct view sched_view = {
	.kinds = KIND_BIT(FACT_IDENTITY) | KIND_BIT(FACT_SWITCH) | KIND_BIT(FACT_WAKING) |
	         KIND_BIT(FACT_FTRACE) | KIND_BIT(FACT_FTRACE_FREQUENCY) | KIND_BIT(FACT_COUNTER) |
	         MENTIONING_KINDS,
	.mentioning_kinds = MENTIONING_KINDS,
	.recheck_kinds = KIND_BIT(FACT_RECHECK_ALL),
	.copies_texts = true,
	.segment_facts = 32768,
	.ledgers = { { &thread_shape, false },
	             { &process_shape, false },
	             { &link_shape, true },
	             { &cpu_shape, false } },
	.tallies = { &thread_tally_shape, &latency_tally_shape, &cpu_tally_shape },
	.cache_size = sizeof(struct sched),
	.resume = resume,
	.apply = apply,
	.tidy = tidy,
	.done = done,
};
