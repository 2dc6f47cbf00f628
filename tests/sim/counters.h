/* The GPU's hardware counters, as Android's drivers send them: one legacy descriptor, then samples
 * that each cover the time since the one before. */
#pragma once

#include "tests/sim/gpu.h"

struct counters {
	struct sequence sequence;
	struct gpu *gpu;
	struct random random;
	int64_t last_sample;
};

/* Writes a GpuCounterDescriptor of the selected counters. */
void counters_put_descriptor(struct wire *wire, uint32_t field, const struct selection *selection);

void counters_init(struct counters *counters, struct gpu *gpu, struct random random);
/* Returns when to call it again. */
int64_t counters_step(struct counters *counters);
