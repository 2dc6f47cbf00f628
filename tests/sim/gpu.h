/* The GPU and its kernel driver: one queue of work, a frequency governor, memory totals, a log. */
#pragma once

#include "tests/sim/scheduler.h"

struct gpu {
	struct sequence sequence;
	struct scheduler *scheduler;
	struct random random;
	int64_t busy_since; /* the latest stretch of work, which may lie ahead */
	int64_t busy_until;
	uint32_t frequency_step;
	int64_t memory_total;
};

void gpu_init(struct gpu *gpu, struct scheduler *scheduler, struct random random);
/* Returns when to call it again. */
int64_t gpu_step(struct gpu *gpu);

/* Queues work that can start at `ready`, and returns when it does. */
int64_t gpu_book(struct gpu *gpu, int64_t ready, int64_t duration);
double gpu_busy_fraction(const struct gpu *gpu, int64_t from, int64_t to);
uint32_t gpu_khz(const struct gpu *gpu);

/* Reports what a process holds when tracing starts, and later each change to it. */
void gpu_declare_memory(struct gpu *gpu, int32_t pid, int64_t total);
void gpu_change_memory(struct gpu *gpu, int32_t pid, int64_t total, int64_t change);
