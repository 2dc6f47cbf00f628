/* Kernel events, recorded at the present time into a CPU's lane. */
#pragma once

#include "tests/sim/recorder.h"
#include "tests/sim/tasks.h"

/* Where an event happens. */
struct ftrace_cpu {
	struct recorder *recorder;
	uint32_t id;
	struct task *current;
};

/* These three stay unencoded until delivery, since their form depends on the bundle. */
struct compact_switch {
	char next_comm[COMM_SIZE];
	uint32_t prev_state, next_tid, next_prio;
};

struct compact_waking {
	char comm[COMM_SIZE];
	uint32_t tid, target_cpu, prio, flags;
};

struct blocked_reason {
	uint32_t emitter, tid, symbol, io_wait;
};

/* prev_state, as kernels since 4.14 report it. */
enum prev_state {
	PREV_RUNNABLE = 0,
	PREV_SLEEPING = 0x1,
	PREV_UNINTERRUPTIBLE = 0x2,
	PREV_DEAD = 0x10,
	PREV_ZOMBIE = 0x20,
	PREV_IDLE_WORKER = 0x80,
	PREV_PREEMPTED = 0x100,
};

enum { FLAG_IRQS_OFF = 0x1, FLAG_NEED_RESCHED = 0x4, FLAG_HARD_IRQ = 0x8, FLAG_SOFT_IRQ = 0x10 };

#define CPU_IDLE_EXIT UINT32_MAX

void ftrace_switch(struct ftrace_cpu *cpu, enum prev_state state, const struct task *next);
void ftrace_waking(struct ftrace_cpu *cpu, const struct task *task, uint32_t flags);
/* `symbol` is an index into kernel_symbols. */
void ftrace_blocked_reason(struct ftrace_cpu *cpu, const struct task *task, uint32_t symbol);
void ftrace_cpu_idle(struct ftrace_cpu *cpu, uint32_t state);
void ftrace_cpu_frequency(struct ftrace_cpu *cpu, uint32_t target_cpu, uint32_t khz);
void ftrace_print(struct ftrace_cpu *cpu, const char *text);
void ftrace_newtask(struct ftrace_cpu *cpu, const struct task *task);
/* These two are about the current task. */
void ftrace_rename(struct ftrace_cpu *cpu, const char *old_comm);
void ftrace_exit(struct ftrace_cpu *cpu);
void ftrace_free(struct ftrace_cpu *cpu, const struct task *task);
void ftrace_gpu_frequency(struct ftrace_cpu *cpu, uint32_t khz);
void ftrace_gpu_mem_total(struct ftrace_cpu *cpu, int32_t pid, uint64_t size);

struct kernel_symbol {
	const char *name;
	bool io_wait;
};

enum { KERNEL_SYMBOL_COUNT = 16 };
/* Where threads block, the commonest first. */
extern const struct kernel_symbol kernel_symbols[KERNEL_SYMBOL_COUNT];
