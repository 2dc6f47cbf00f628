/* The phone's threads and processes: who exists, what they are called and how busy they are. */
#pragma once

#include "tests/sim/random.h"

enum { COMM_SIZE = 16, PARTNER_COUNT = 4, APP_COUNT = 4, MIN_THREADS = 32 };

enum task_state { TASK_UNUSED, TASK_ASLEEP, TASK_BLOCKED, TASK_RUNNABLE, TASK_RUNNING, TASK_DEAD };

struct task {
	char comm[COMM_SIZE]; /* padded with zeroes */
	int32_t tid;
	int32_t prio;
	struct task *leader; /* the main thread of its process */

	/* Of a main thread only. */
	const char *cmdline; /* NULL if it is the comm */
	int32_t ppid;
	int32_t uid;

	/* Habits. */
	bool is_kernel;
	uint32_t block_percent; /* of its sleeps, how many are uninterruptible */
	uint32_t mark_percent;
	int64_t typical_run;
	struct task *partners[PARTNER_COUNT]; /* whom it usually wakes */

	/* The scheduler's. */
	enum task_state state;
	int64_t state_since;
	uint32_t cpu;
	uint32_t runs_left; /* until it exits; 0 for a thread that never does */
	uint32_t open_marks;
	bool needs_name;
	struct task *next_in_queue;

	/* The process scanner's. */
	bool has_run;
	bool described;
};

struct tasks {
	struct random random;
	/* The lasting threads come first, then slots for the short-lived ones. */
	struct task *all;
	uint32_t count;
	uint32_t lasting_count;
	struct task **by_activity; /* every slot, the busiest first */
	bool *tid_in_use;
	int32_t tid_limit;
	int32_t last_tid;

	struct task *surface_flinger;
	struct task *gpu_service;
	struct task *apps[APP_COUNT]; /* each is followed in `all` by its render thread */
};

void tasks_init(struct tasks *tasks, struct random random, uint32_t count, uint32_t cpu_count);
void tasks_done(struct tasks *tasks);

/* A thread in any state, or an unused slot; busy ones are likelier. */
struct task *tasks_pick(struct tasks *tasks);
/* A new thread or process that bears its parent's name, or NULL if it finds no free slot. */
struct task *tasks_fork(struct tasks *tasks, struct task *parent);
/* Gives a forked task a name of its own. */
void tasks_rename(struct tasks *tasks, struct task *task);
/* Frees a dead task's slot and its tid. */
void tasks_release(struct tasks *tasks, struct task *task);
