/* Threads and processes. The window's own facts are written as they came, so ids are reused as they
 * were. At each edge, the tasks alive there are described as the session finally knows them. */
#include <stdlib.h>

#include "pipeline/base/sort.h"
#include "sinks/export/perfetto_cut.h"

#define PARENT_ROUNDS 64

/* The processes being described, at one edge. */
struct census {
	struct cut *cut;
	int64_t ts;
	bool is_end;
	struct map processes; /* of struct process */
};

/* A tree names a process after the first word of its command line. */
static bool names_process(const struct text *cmdline, const struct text *name)
{
	if (cmdline->size < name->size || memcmp(cmdline->data, name->data, name->size) != 0)
		return false;
	return cmdline->size > name->size ? cmdline->data[name->size] == ' '
	                                  : !memchr(name->data, ' ', name->size);
}

static void write_tree_process(struct cut *cut, int64_t machine, const struct identity_fact *fact)
{
	enum { PID = 1, PPID, CMDLINE, UID = 5, START = 7 };
	struct buffer *out = &cut->out;
	continue_packet(cut, machine, SEQUENCE_MAIN, fact->ts, PACKET_PROCESS_TREE, fact->type);
	size_t process = begin_message(out, 1);
	put_int(out, PID, fact->pid);
	put_int(out, PPID, fact->ppid);
	struct bytes rest = text_bytes(fact->cmdline);
	if (fact->name && fact->name->size < fact->cmdline->size &&
	    names_process(fact->cmdline, fact->name)) {
		put_text(out, CMDLINE, fact->name);
		rest.at += fact->name->size + 1;
	}
	put_bytes(out, CMDLINE, rest);
	put_unless_null(out, UID, fact->uid);
	put_unless_null(out, START, fact->start_ts);
	end_message(out, process);
}

static void write_tree_thread(struct cut *cut, int64_t machine, const struct identity_fact *fact)
{
	enum { TID = 1, NAME, PID };
	struct buffer *out = &cut->out;
	continue_packet(cut, machine, SEQUENCE_MAIN, fact->ts, PACKET_PROCESS_TREE, fact->type);
	size_t thread = begin_message(out, 2);
	put_int(out, TID, fact->tid);
	put_text(out, NAME, fact->name);
	put_int(out, PID, fact->pid);
	end_message(out, thread);
}

/* In the legacy form, which unlike a track descriptor never starts a new task. */
static void write_descriptor(struct cut *cut, int64_t machine, const struct identity_fact *fact)
{
	enum { PID = 1, TID, THREAD_NAME = 5, PROCESS_NAME, START };
	bool is_thread = fact->type == IDENTITY_THREAD;
	struct buffer *out =
		begin_packet(cut, machine, SEQUENCE_MAIN, fact->ts,
	                     is_thread ? PACKET_THREAD_DESCRIPTOR : PACKET_PROCESS_DESCRIPTOR);
	put_int(out, PID, fact->pid);
	put_text(out, is_thread ? THREAD_NAME : PROCESS_NAME, fact->name);
	put_unless_null(out, is_thread ? TID : START, is_thread ? fact->tid : fact->start_ts);
}

void write_identity(struct cut *cut, int64_t machine, const struct identity_fact *fact)
{
	if (fact->type == IDENTITY_PROCESS && fact->cmdline)
		write_tree_process(cut, machine, fact);
	else if (fact->type == IDENTITY_THREAD && fact->rank == RANK_TREE)
		write_tree_thread(cut, machine, fact);
	else
		write_descriptor(cut, machine, fact);
}

static void write_task_event(struct cut *cut, int64_t machine, int64_t ts, enum ftrace_type type,
                             int64_t tid, const struct text *name)
{
	write_ftrace(cut, cut->first_cpus[machine],
	             &(struct ftrace_fact){ .ts = ts, .type = type, .tid = tid, .name = name });
}

static bool holds_its_pid(const struct map *processes, const struct process_row *row)
{
	const struct process *holder = map_find(processes, KEY(row->machine_id, row->pid));
	return holder && holder->upid == row->upid;
}

/* Returns whether the process holds its pid, having given it the pid if that was free. */
static bool claim_pid(struct map *processes, const struct process_row *row)
{
	if (!map_find(processes, KEY(row->machine_id, row->pid)))
		map_put(processes,
		        &(struct process){ row->machine_id, row->pid, .upid = row->upid });
	return holds_its_pid(processes, row);
}

/* Only a tree can give a parent, and it takes a command line. `ppid` may be NULL. */
static void describe_process(struct cut *cut, int64_t ts, const struct process_row *row,
                             int64_t ppid, bool name_is_firm)
{
	struct identity_fact fact = { .ts = ts,
		                      .pid = row->pid,
		                      .type = IDENTITY_PROCESS,
		                      .name = row->name,
		                      .ppid = ppid,
		                      .uid = row->uid,
		                      .start_ts = row->start_ts };
	if (ppid != NULL_INT)
		fact.cmdline = row->cmdline ? row->cmdline : row->name;
	write_identity(cut, row->machine_id, &fact);
	if (row->name && (fact.cmdline ? !names_process(fact.cmdline, row->name) : name_is_firm))
		write_task_event(cut, row->machine_id, ts, FTRACE_RENAME, row->pid, row->name);
}

static void describe_processes(struct census *census)
{
	void **processes = map_sorted(&census->processes);
	for (size_t i = 0; i < census->processes.count; i++) {
		const struct process *process = processes[i];
		struct process_row row;
		struct process_row parent;
		find_by_id(census->cut, TABLE_PROCESS, process->upid, &row);
		find_by_id(census->cut, TABLE_PROCESS, row.parent_upid, &parent);
		int64_t ppid = NULL_INT;
		if (holds_its_pid(&census->processes, &parent) &&
		    (process->has_parent || census->is_end))
			ppid = parent.pid;
		else if (process->has_parent)
			ppid = 0; /* too late to count */
		if (find_by_id(census->cut, TABLE_PROCESS, process->upid, &row) &&
		    (row.pid || row.name))
			describe_process(census->cut, census->ts, &row, ppid,
			                 process->name_rank == PROCESS_RANK_SYSTEM);
	}
	free(processes);
}

/* A parent that has ended may have lost its pid, so it comes and goes before the living are told
 * of. Children go oldest first, and a pid that is needed twice takes another nanosecond. */
static void describe_ended_parents(struct census *census)
{
	struct cut *cut = census->cut;
	int64_t ts = MAX(census->ts - PARENT_ROUNDS, 0);
	struct map children = MAP_OF(process);
	struct map parents = MAP_OF(process); /* of this round */
	struct sort_item *items = xcalloc(2 * census->processes.count + 1, sizeof(*items));
	size_t count = 0;
	const struct process *process;
	MAP_FOREACH(process, &census->processes)
		if (process->has_parent)
			items[count++].key = process->upid;
	const struct sort_item *sorted = sort_items(items, items + count, count);
	for (size_t i = 0; i < count; i++) {
		struct process_row row;
		struct process_row parent;
		if (!find_by_id(cut, TABLE_PROCESS, sorted[i].key, &row) ||
		    !find_by_id(cut, TABLE_PROCESS, row.parent_upid, &parent) ||
		    holds_its_pid(&census->processes, &parent) || parent.pid == row.pid ||
		    map_find(&children, KEY(parent.machine_id, parent.pid)))
			continue;
		bool is_new = !holds_its_pid(&parents, &parent);
		if (map_find(&parents, KEY(row.machine_id, row.pid)) ||
		    !claim_pid(&parents, &parent)) {
			if (++ts >= census->ts)
				break;
			map_done(&parents);
			is_new = claim_pid(&parents, &parent);
		}
		if (is_new) {
			describe_process(cut, ts, &parent, NULL_INT, false);
			write_task_event(cut, parent.machine_id, ts, FTRACE_FREE, parent.pid, NULL);
		}
		claim_pid(&children, &row);
		if (find_by_id(cut, TABLE_PROCESS, sorted[i].key, &row))
			describe_process(cut, ts, &row, parent.pid, false);
	}
	free(items);
	map_done(&children);
	map_done(&parents);
}

/* Adds a process that the session learnt of only later, with its ancestors. Returns false if its
 * pid is another's at this time. */
static bool add_lineage(struct census *census, int64_t upid)
{
	struct process_row row;
	if (!find_by_id(census->cut, TABLE_PROCESS, upid, &row) ||
	    !claim_pid(&census->processes, &row))
		return false;
	const struct process *process = map_find(&census->processes, KEY(row.machine_id, row.pid));
	for (bool is_new = !process->has_parent;
	     is_new && find_by_id(census->cut, TABLE_PROCESS, row.parent_upid, &row);)
		is_new = !holds_its_pid(&census->processes, &row) &&
		         claim_pid(&census->processes, &row);
	return true;
}

static void describe_thread(struct census *census, const struct thread *thread)
{
	struct cut *cut = census->cut;
	struct thread_row row;
	find_by_id(cut, TABLE_THREAD, thread->utid, &row);
	int64_t pid = thread->upid != NO_UPID ? thread->pid : NULL_INT;
	if (census->is_end && add_lineage(census, row.upid))
		pid = pid_of(cut, row.upid);
	find_by_id(cut, TABLE_THREAD, thread->utid, &row);
	if (pid != NULL_INT)
		write_identity(cut, thread->machine,
		               &(struct identity_fact){ .ts = census->ts,
		                                        .pid = pid,
		                                        .tid = thread->tid,
		                                        .type = IDENTITY_THREAD,
		                                        .rank = MAX(thread->name_rank, RANK_TREE),
		                                        .name = row.name });
	else if (row.name &&
	         (!census->is_end || ((uint32_t)text_hash(row.name) | 1) != thread->name_hash))
		write_task_event(cut, thread->machine, census->ts, FTRACE_RENAME, thread->tid,
		                 row.name);
}

bool thread_is_alive(struct fold *sched, const struct thread *thread)
{
	const struct process *process =
		map_find(fold_map(sched, LEDGER_PROCESSES), KEY(thread->machine, thread->pid));
	return !thread->has_ended &&
	       (thread->upid == NO_UPID || (process && process->upid == thread->upid));
}

/* Oldest first, so that a tid that two of them hold goes to the newer. */
static void describe_tasks(struct cut *cut, struct fold *sched, int64_t ts, bool is_end)
{
	struct census census = { cut, ts, is_end, MAP_OF(process) };
	const struct process *process;
	MAP_FOREACH(process, fold_map(sched, LEDGER_PROCESSES))
		map_put(&census.processes, process);
	if (!is_end)
		describe_ended_parents(&census);
	struct map *ledger = fold_map(sched, LEDGER_THREADS);
	void **threads = map_sorted(ledger);
	for (size_t i = 0; i < ledger->count; i++) {
		const struct thread *thread = threads[i];
		if (!thread->is_idle && thread_is_alive(sched, thread))
			describe_thread(&census, thread);
	}
	free(threads);
	describe_processes(&census);
	map_done(&census.processes);
}

void carry_tasks(struct cut *cut, struct fold *sched)
{
	describe_tasks(cut, sched, cut->edge, false);
}

void finish_tasks(struct cut *cut)
{
	struct moment moment;
	describe_tasks(cut, moment_open(&moment, cut->reader, VIEW_SCHED, cut->limit), cut->limit,
	               true);
	moment_close(&moment);
}
