/* Which thread a tid is, and which process a pid, as ids are learnt, tied together and reused. This
 * follows Perfetto's rules, oddities included. It is part of the scheduling view. */
#pragma once

#include "pipeline/views/fold.h"

enum { LEDGER_THREADS = FIRST_OWN_LEDGER, LEDGER_PROCESSES, LEDGER_LINKS, LEDGER_CPUS };

#define NO_UPID (-1)
#define NO_UTID (-1)

/* What a thread_state row's state is. Those from PREEMPTED on are waits, which a waking ends. */
enum thread_phase {
	PHASE_RUNNING,
	PHASE_WOKEN, /* R, with a waker */
	PHASE_RUNNABLE,
	PHASE_PREEMPTED,
	PHASE_BLOCKED,
	PHASE_SLEEPING,
	PHASE_OTHER,
};

static inline bool is_waiting(int64_t phase)
{
	return phase >= PHASE_PREEMPTED;
}

/* clang-format off */
#define THREAD_COLUMNS(X) \
	X(INT, utid, .coding = DELTA) \
	X(INT, machine) \
	X(INT, tid, .coding = DELTA) \
	X(INT, is_idle) \
	X(INT, name_rank) \
	X(INT, name_hash, .coding = PLAIN) /* enough of it to notice a change */ \
	X(INT, phase) /* of its latest thread_state row, as are the next three */ \
	X(INT, row, .coding = PLAIN) \
	X(INT, row_ts) \
	X(INT, row_id) \
	X(INT, waited_rows_ago) /* its last wait, unless it has run since: then NO_ROW */ \
	X(INT, blocked_ns) /* the length of that wait, once closed, if it was PHASE_BLOCKED */ \
	X(INT, io_wait, .coding = JOINT) /* of that wait */ \
	X(INT, tally, .coding = JOINT) /* its row's number in this segment's, plus 1; else 0 */ \
	X(INT, upid) \
	X(INT, pid, .coding = JOINT) \
	X(INT, has_ended) \
	X(INT, older) /* the utid that has its tid again if it ends */
SHAPE_DECLARE(thread, THREAD_COLUMNS);

#define PROCESS_COLUMNS(X) \
	X(INT, machine) \
	X(INT, pid, .coding = DELTA) \
	X(INT, upid, .coding = DELTA) \
	X(INT, name_rank) \
	X(INT, description_hash, .coding = PLAIN) /* trees repeat themselves */ \
	X(INT, has_parent) \
	X(INT, has_start) \
	X(INT, has_other_threads) \
	X(INT, is_announced)
SHAPE_DECLARE(process, PROCESS_COLUMNS);

/* A ring of threads that share a process not yet known, and of the processes that they forked. */
#define LINK_COLUMNS(X) \
	X(INT, node, .coding = DELTA) /* utid * 2, or upid * 2 + 1 */ \
	X(INT, next, .coding = DELTA) \
	X(INT, tid, .coding = DELTA)
SHAPE_DECLARE(link, LINK_COLUMNS);
/* clang-format on */

#define RECENT_THREADS 4096
#define RECENT_PROCESSES 61

struct tasks {
	struct fold *fold;
	struct map newest;                     /* the newest thread with each tid */
	struct thread *recent[RECENT_THREADS]; /* by tid; each is that tid's living thread */
	const struct process *mentioned[RECENT_PROCESSES]; /* by pid; each has been announced */
};

void tasks_resume(struct tasks *tasks, struct fold *fold, bool from_start);
/* Drops the threads that have ended, unless `is_in_use`. */
void tasks_tidy(struct tasks *tasks, uint32_t lane, const struct fact *last,
                bool (*is_in_use)(struct fold *fold, const struct thread *thread));
void tasks_done(struct tasks *tasks);

/* The living thread with that tid, or NULL. */
struct thread *tasks_find_thread(struct tasks *tasks, int64_t machine, int64_t tid);
struct thread *tasks_find_or_add_thread(struct tasks *tasks, int64_t machine, int64_t tid);

ALWAYS_INLINE struct thread *tasks_thread(struct tasks *tasks, int64_t machine, int64_t tid)
{
	struct thread *thread = tasks->recent[(uint64_t)tid % RECENT_THREADS];
	if (likely(thread && thread->tid == tid && thread->machine == machine))
		return thread;
	return tasks_find_or_add_thread(tasks, machine, tid);
}

ALWAYS_INLINE void tasks_name_thread(struct tasks *tasks, struct thread *thread,
                                     const struct text *name, int64_t rank)
{
	if (rank < thread->name_rank || !name)
		return;
	thread->name_rank = rank;
	int64_t hash = (uint32_t)name->hash | 1;
	if (unlikely(hash != thread->name_hash)) {
		thread->name_hash = hash;
		fold_patch(tasks->fold, TABLE_THREAD, thread->utid, COLUMN_OF(thread_row, name),
		           TEXT_CELL(name));
	}
}

/* The process with that pid, made with its main thread if there is none. */
struct process *tasks_process(struct tasks *tasks, int64_t machine, int64_t pid);
/* Likewise, for a fact that another view will need the process of. */
void tasks_mention(struct tasks *tasks, int64_t machine, int64_t pid, int64_t ts);
/* The thread with that tid in that process. */
struct thread *tasks_bind(struct tasks *tasks, int64_t machine, int64_t tid, int64_t pid);

void tasks_describe(struct tasks *tasks, int64_t machine, const struct identity_fact *fact);
/* Returns the new thread. */
struct thread *tasks_fork(struct tasks *tasks, struct thread *parent,
                          const struct ftrace_fact *fact);
void tasks_rename(struct tasks *tasks, int64_t machine, const struct ftrace_fact *fact);
void tasks_free(struct tasks *tasks, int64_t machine, const struct ftrace_fact *fact);
