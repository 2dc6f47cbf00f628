#include "pipeline/views/tasks.h"

#include <stdlib.h>

#include "pipeline/base/hash.h"

/* Without sched_process_free in a recording, threads only seem to pile up. */
#define MAX_LIVING 131072
#define MAX_THREADS_PER_TID 8
#define UIDS_PER_ANDROID_USER 100000

SHAPE_DEFINE(thread, THREAD_COLUMNS, 1);
SHAPE_DEFINE(process, PROCESS_COLUMNS, 2);
SHAPE_DEFINE(link, LINK_COLUMNS, 1);

#define NEWEST_THREAD_COLUMNS(X) X(INT, machine) X(INT, tid) X(INT, utid)
SHAPE(newest_thread, NEWEST_THREAD_COLUMNS, 2);

#define SET_THREAD(tasks, utid, column, cell) \
	fold_patch((tasks)->fold, TABLE_THREAD, utid, COLUMN_OF(thread_row, column), cell)
#define SET_PROCESS(tasks, upid, column, cell) \
	fold_patch((tasks)->fold, TABLE_PROCESS, upid, COLUMN_OF(process_row, column), cell)

static struct thread *by_utid(struct tasks *tasks, int64_t utid)
{
	return map_find(fold_map(tasks->fold, LEDGER_THREADS), &utid);
}

static struct process *find_process(struct tasks *tasks, int64_t machine, int64_t pid)
{
	return map_find(fold_map(tasks->fold, LEDGER_PROCESSES), KEY(machine, pid));
}

static struct thread **recent_slot(struct tasks *tasks, int64_t tid)
{
	return &tasks->recent[(uint64_t)tid % RECENT_THREADS];
}

static bool is_alive(struct tasks *tasks, const struct thread *thread)
{
	if (thread->has_ended || thread->upid == NO_UPID)
		return !thread->has_ended;
	const struct process *process = find_process(tasks, thread->machine, thread->pid);
	return process && process->upid == thread->upid;
}

static struct thread *newest_with_tid(struct tasks *tasks, int64_t machine, int64_t tid)
{
	const struct newest_thread *newest = map_find(&tasks->newest, KEY(machine, tid));
	return newest ? by_utid(tasks, newest->utid) : NULL;
}

static struct thread *first_alive(struct tasks *tasks, struct thread *thread)
{
	while (thread && !is_alive(tasks, thread))
		thread = by_utid(tasks, thread->older);
	return thread;
}

struct thread *tasks_find_thread(struct tasks *tasks, int64_t machine, int64_t tid)
{
	struct thread *thread = first_alive(tasks, newest_with_tid(tasks, machine, tid));
	if (thread)
		*recent_slot(tasks, tid) = thread;
	return thread;
}

static struct thread *next_alive(struct tasks *tasks, const struct thread *thread)
{
	return first_alive(tasks, by_utid(tasks, thread->older));
}

/* Ends the living threads with a tid, all but the newest few. */
static void forget_holders(struct tasks *tasks, struct thread *thread, int spared)
{
	for (; thread; thread = next_alive(tasks, thread))
		if (spared-- <= 0)
			thread->has_ended = true;
}

static struct thread *add_thread(struct tasks *tasks, int64_t machine, int64_t tid,
                                 int64_t start_ts)
{
	struct thread_row row;
	row_set_null(&thread_row_shape, &row);
	row.tid = tid;
	row.start_ts = start_ts;
	row.is_idle = false;
	row.machine_id = machine;
	int64_t utid = fold_add_entity(tasks->fold, TABLE_THREAD, &row);
	struct thread *older = tasks_find_thread(tasks, machine, tid);
	forget_holders(tasks, older, MAX_THREADS_PER_TID - 1);
	map_put(&tasks->newest, &(struct newest_thread){ machine, tid, utid });
	struct thread thread = { .utid = utid,
		                 .machine = machine,
		                 .tid = tid,
		                 .phase = PHASE_OTHER,
		                 .row = NO_ROW,
		                 .waited_rows_ago = NO_ROW,
		                 .upid = NO_UPID,
		                 .older = older ? older->utid : NO_UTID };
	return *recent_slot(tasks, tid) = map_put(fold_map(tasks->fold, LEDGER_THREADS), &thread);
}

struct thread *tasks_find_or_add_thread(struct tasks *tasks, int64_t machine, int64_t tid)
{
	struct thread *thread = tasks_find_thread(tasks, machine, tid);
	return thread ? thread : add_thread(tasks, machine, tid, NULL_INT);
}

static void set_process_of(struct tasks *tasks, int64_t utid, int64_t tid,
                           const struct process *process)
{
	SET_THREAD(tasks, utid, upid, INT_CELL(process->upid));
	SET_THREAD(tasks, utid, is_main_thread, INT_CELL(tid == process->pid));
	struct process *own =
		tid != process->pid ? find_process(tasks, process->machine, process->pid) : NULL;
	if (own)
		own->has_other_threads = true;
	struct thread *thread = by_utid(tasks, utid);
	if (thread) {
		thread->upid = process->upid;
		thread->pid = process->pid;
	}
}

static void set_parent(struct tasks *tasks, int64_t upid, int64_t pid, const struct process *parent)
{
	SET_PROCESS(tasks, upid, parent_upid, INT_CELL(parent->upid));
	struct process *child = find_process(tasks, parent->machine, pid);
	if (child && child->upid == upid)
		child->has_parent = true;
}

/* Puts the thread in the process, and with it everything in its ring. */
static void join_process(struct tasks *tasks, struct thread *thread, const struct process *process)
{
	set_process_of(tasks, thread->utid, thread->tid, process);
	const struct link *found;
	for (int64_t node = thread->utid * 2;
	     (found = ledger_find(tasks->fold, LEDGER_LINKS, &node));) {
		struct link link = *found;
		ledger_remove(tasks->fold, LEDGER_LINKS, &node);
		if (node % 2)
			set_parent(tasks, node / 2, link.tid, process);
		else
			set_process_of(tasks, node / 2, link.tid, process);
		node = link.next;
	}
}

static void add_to_ring(struct tasks *tasks, const struct thread *member, int64_t node, int64_t tid)
{
	struct map *links = fold_map(tasks->fold, LEDGER_LINKS);
	int64_t own = member->utid * 2;
	struct link *link = ledger_find(tasks->fold, LEDGER_LINKS, &own);
	if (!link)
		link = map_put(links, &(struct link){ own, own, member->tid });
	map_put(links, &(struct link){ node, link->next, tid });
	link->next = node;
}

static struct thread *bind_to(struct tasks *tasks, int64_t tid, const struct process *process)
{
	struct thread *thread = tasks_find_thread(tasks, process->machine, tid);
	while (thread && thread->upid != NO_UPID && thread->pid != process->pid)
		thread = next_alive(tasks, thread);
	if (!thread)
		thread = add_thread(tasks, process->machine, tid, NULL_INT);
	if (thread->upid == NO_UPID)
		join_process(tasks, thread, process);
	return thread;
}

struct process *tasks_process(struct tasks *tasks, int64_t machine, int64_t pid)
{
	struct process *process = find_process(tasks, machine, pid);
	if (process)
		return process;
	struct process_row row;
	row_set_null(&process_row_shape, &row);
	row.pid = pid;
	row.machine_id = machine;
	process = map_get(fold_map(tasks->fold, LEDGER_PROCESSES), KEY(machine, pid));
	process->upid = fold_add_entity(tasks->fold, TABLE_PROCESS, &row);
	bind_to(tasks, pid, process);
	return process;
}

static void announce(struct tasks *tasks, enum fact_kind kind, const struct process *process,
                     int64_t ts)
{
	fold_announce(tasks->fold, kind,
	              (struct process_fact){ .ts = ts,
	                                     .pid = process->pid,
	                                     .machine = process->machine,
	                                     .upid = process->upid });
}

void tasks_mention(struct tasks *tasks, int64_t machine, int64_t pid, int64_t ts)
{
	const struct process **recent = &tasks->mentioned[(uint64_t)pid % RECENT_PROCESSES];
	if (likely(*recent && (*recent)->pid == pid && (*recent)->machine == machine))
		return;
	struct process *process = tasks_process(tasks, machine, pid);
	*recent = process;
	if (!process->is_announced)
		announce(tasks, FACT_PROCESS_START, process, ts);
	process->is_announced = true;
}

struct thread *tasks_bind(struct tasks *tasks, int64_t machine, int64_t tid, int64_t pid)
{
	return bind_to(tasks, tid, tasks_process(tasks, machine, pid));
}

/* Its threads die with it. */
static void forget_process(struct tasks *tasks, const struct process *process, int64_t ts)
{
	if (process->is_announced)
		announce(tasks, FACT_PROCESS_END, process, ts);
	if (process->has_other_threads)
		memset(tasks->recent, 0, sizeof(tasks->recent));
	*recent_slot(tasks, process->pid) = NULL;
	tasks->mentioned[(uint64_t)process->pid % RECENT_PROCESSES] = NULL;
	map_remove(fold_map(tasks->fold, LEDGER_PROCESSES), KEY(process->machine, process->pid));
}

static void name_process(struct tasks *tasks, struct process *process, const struct text *name,
                         int64_t rank)
{
	if (!name || rank < process->name_rank)
		return;
	process->name_rank = rank;
	process->description_hash = 0;
	SET_PROCESS(tasks, process->upid, name, TEXT_CELL(name));
}

static void set_start(struct tasks *tasks, struct process *process, int64_t ts)
{
	if (process->has_start || ts == NULL_INT)
		return;
	process->has_start = true;
	SET_PROCESS(tasks, process->upid, start_ts, INT_CELL(ts));
}

static void describe_process(struct tasks *tasks, int64_t machine, const struct identity_fact *fact)
{
	const struct process *parent =
		fact->ppid != NULL_INT ? tasks_process(tasks, machine, fact->ppid) : NULL;
	struct process *process = tasks_process(tasks, machine, fact->pid);
	if (parent && !process->has_parent)
		set_parent(tasks, process->upid, process->pid, parent);
	set_start(tasks, process, fact->start_ts);
	int64_t hash =
		(uint32_t)HASH_OF(text_hash(fact->name), text_hash(fact->cmdline), fact->uid) | 1;
	if (hash == process->description_hash)
		return;
	name_process(tasks, process, fact->name, fact->rank);
	if (fact->rank >= process->name_rank)
		process->description_hash = hash;
	if (fact->cmdline)
		SET_PROCESS(tasks, process->upid, cmdline, TEXT_CELL(fact->cmdline));
	if (fact->uid == NULL_INT)
		return;
	SET_PROCESS(tasks, process->upid, uid, INT_CELL(fact->uid));
	SET_PROCESS(tasks, process->upid, android_appid,
	            INT_CELL(fact->uid % UIDS_PER_ANDROID_USER));
	SET_PROCESS(tasks, process->upid, android_user_id,
	            INT_CELL(fact->uid / UIDS_PER_ANDROID_USER));
}

void tasks_describe(struct tasks *tasks, int64_t machine, const struct identity_fact *fact)
{
	if (fact->type == IDENTITY_PROCESS) {
		describe_process(tasks, machine, fact);
		return;
	}
	struct thread *thread = tasks_bind(tasks, machine, fact->tid, fact->pid);
	if (fact->rank == RANK_TREE)
		thread = tasks_thread(tasks, machine, fact->tid);
	tasks_name_thread(tasks, thread, fact->name, fact->rank);
}

struct thread *tasks_fork(struct tasks *tasks, struct thread *parent,
                          const struct ftrace_fact *fact)
{
	int64_t machine = parent->machine;
	bool is_process = fact->type == FTRACE_NEW_PROCESS;
	struct process parent_process = { .machine = machine,
		                          .pid = parent->pid,
		                          .upid = parent->upid };
	if (is_process) {
		forget_holders(tasks, tasks_find_thread(tasks, machine, fact->tid), 0);
		const struct process *previous = find_process(tasks, machine, fact->tid);
		if (previous)
			forget_process(tasks, previous, fact->ts);
	}
	struct thread *thread = add_thread(tasks, machine, fact->tid, fact->ts);
	tasks_name_thread(tasks, thread, fact->name, RANK_FTRACE);
	if (!is_process) {
		if (parent->upid == NO_UPID)
			add_to_ring(tasks, parent, thread->utid * 2, thread->tid);
		else
			set_process_of(tasks, thread->utid, thread->tid, &parent_process);
		return thread;
	}
	struct process *process = tasks_process(tasks, machine, fact->tid);
	set_start(tasks, process, fact->ts);
	name_process(tasks, process, fact->name, PROCESS_RANK_SYSTEM);
	if (parent->upid == NO_UPID)
		add_to_ring(tasks, parent, process->upid * 2 + 1, process->pid);
	else
		set_parent(tasks, process->upid, process->pid, &parent_process);
	return thread;
}

/* The process of which this living thread is the main thread, if any. */
static struct process *process_led_by(struct tasks *tasks, const struct thread *thread)
{
	bool is_main = thread->upid != NO_UPID && thread->pid == thread->tid;
	return is_main ? find_process(tasks, thread->machine, thread->pid) : NULL;
}

void tasks_rename(struct tasks *tasks, int64_t machine, const struct ftrace_fact *fact)
{
	struct thread *thread = tasks_thread(tasks, machine, fact->tid);
	tasks_name_thread(tasks, thread, fact->name, RANK_FTRACE);
	struct process *process = process_led_by(tasks, thread);
	if (process)
		name_process(tasks, process, fact->name, PROCESS_RANK_SYSTEM);
}

void tasks_free(struct tasks *tasks, int64_t machine, const struct ftrace_fact *fact)
{
	struct thread *thread = tasks_find_thread(tasks, machine, fact->tid);
	if (!thread)
		return;
	thread->has_ended = true;
	*recent_slot(tasks, thread->tid) = NULL;
	SET_THREAD(tasks, thread->utid, end_ts, INT_CELL(fact->ts));
	const struct process *process = process_led_by(tasks, thread);
	if (process) {
		SET_PROCESS(tasks, process->upid, end_ts, INT_CELL(fact->ts));
		forget_process(tasks, process, fact->ts);
	}
}

static void index_newest(struct tasks *tasks)
{
	const struct thread *thread;
	MAP_FOREACH(thread, fold_map(tasks->fold, LEDGER_THREADS)) {
		if (thread->has_ended)
			continue;
		struct newest_thread *newest =
			map_get(&tasks->newest, KEY(thread->machine, thread->tid));
		newest->utid = MAX(newest->utid, thread->utid);
	}
}

void tasks_resume(struct tasks *tasks, struct fold *fold, bool from_start)
{
	tasks->fold = fold;
	tasks->newest = MAP_OF(newest_thread);
	index_newest(tasks);
	size_t n_machines = MAX(fold->source->sheets[SHEET_MACHINE]->count, 1);
	for (int64_t machine = 0; from_start && machine < (int64_t)n_machines; machine++) {
		struct thread *idle = tasks_bind(tasks, machine, 0, 0);
		idle->is_idle = true;
		SET_THREAD(tasks, idle->utid, is_idle, INT_CELL(true));
		tasks_name_thread(tasks, idle, TEXT("swapper"), RANK_IDLE);
	}
}

/* Ends the older half of the threads, and with a main thread its process. */
static void end_oldest(struct tasks *tasks, int64_t ts)
{
	struct map *ledger = fold_map(tasks->fold, LEDGER_THREADS);
	void **threads = map_sorted(ledger);
	memset(tasks->recent, 0, sizeof(tasks->recent));
	for (size_t i = 0; i < ledger->count / 2; i++) {
		struct thread *thread = threads[i];
		const struct process *process =
			is_alive(tasks, thread) ? process_led_by(tasks, thread) : NULL;
		if (process && !thread->is_idle)
			forget_process(tasks, process, ts);
		thread->has_ended = !thread->is_idle;
	}
	free(threads);
}

/* Takes the dead out of the chains of threads that share a tid. Returns how many live. */
static size_t unchain_dead(struct tasks *tasks)
{
	size_t living = 0;
	struct thread *thread;
	MAP_FOREACH(thread, fold_map(tasks->fold, LEDGER_THREADS)) {
		const struct thread *older =
			thread->older == NO_UTID ? NULL : next_alive(tasks, thread);
		thread->older = older ? older->utid : NO_UTID;
		thread->has_ended = !is_alive(tasks, thread);
		living += !thread->has_ended;
		const int64_t *key = KEY(thread->machine, thread->tid);
		struct newest_thread *newest =
			thread->has_ended ? map_find(&tasks->newest, key) : NULL;
		if (newest && newest->utid == thread->utid && older)
			newest->utid = older->utid;
		else if (newest && newest->utid == thread->utid)
			map_remove(&tasks->newest, key);
	}
	return living;
}

void tasks_tidy(struct tasks *tasks, uint32_t lane, const struct fact *last,
                bool (*is_in_use)(struct fold *fold, const struct thread *thread))
{
	struct map *ledger = fold_map(tasks->fold, LEDGER_THREADS);
	if (unchain_dead(tasks) > MAX_LIVING) {
		end_oldest(tasks, last->ts);
		unchain_dead(tasks);
		fold_lose(tasks->fold, STAT_thread_limit_exceeded, lane, last);
	}
	int64_t *dead = NULL;
	size_t n_dead = 0;
	struct thread *thread;
	MAP_FOREACH(thread, ledger) {
		/* Nothing refers to a row of a thread that waits, and its id would not compress. */
		if (is_waiting(thread->phase))
			thread->row_id = 0;
		thread->tally = 0;
		if (thread->has_ended && !is_in_use(tasks->fold, thread))
			*ARRAY_PUSH(dead, n_dead) = thread->utid;
	}
	for (size_t i = 0; i < n_dead; i++)
		map_remove(ledger, &dead[i]);
	free(dead);
}

void tasks_done(struct tasks *tasks)
{
	map_done(&tasks->newest);
}
