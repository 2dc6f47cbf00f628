/* The kernel's scheduler. Interrupts wake threads, which wake others in turn, so work comes in
 * bursts as it does on a real device. A thread runs on one CPU at a time, and only once woken. */
#pragma once

#include "tests/sim/ftrace.h"

struct task_queue {
	struct task *first;
	struct task *last;
};

struct cpu {
	struct ftrace_cpu trace;
	struct task idle_task;
	struct task_queue runnable;
	bool powered_down;
	bool must_yield;
	bool exiting;
	struct task *interrupt_for;  /* whom the pending interrupt wakes */
	struct task *just_unblocked; /* whose sched_blocked_reason comes next */
	uint32_t frequency_step;
};

struct scheduler {
	struct recorder *recorder;
	struct tasks *tasks;
	struct random random;
	uint32_t cpu_count;
	struct cpu cpus[MAX_CPUS];
	int64_t cpu_due[MAX_CPUS]; /* when each CPU next acts */
	int64_t interrupt_due;
	int64_t usual_interrupt_gap;
	int64_t interrupt_gap; /* typical of the present phase of load */
	int64_t phase_end;
	struct task_queue blocked;
	struct task_queue dead;
};

/* A scheduler that is not `traced` stands still and records nothing. */
void scheduler_init(struct scheduler *scheduler, struct recorder *recorder, struct tasks *tasks,
                    struct random random, bool traced);
/* Plays everything before `time`, and sets the recorder's clock to it. */
void scheduler_run_until(struct scheduler *scheduler, int64_t time);
/* Raises an interrupt that wakes the task, if it sleeps and its CPU has none pending. */
void scheduler_interrupt(struct scheduler *scheduler, struct task *task);
/* Somewhere for a driver to record an event. */
struct ftrace_cpu *scheduler_any_cpu(struct scheduler *scheduler);
