/* How the CPUs divide into little, medium and big ones. */
#pragma once

#include "tests/sim/base.h"

enum { FREQUENCY_STEPS = 12 };

struct cluster {
	uint32_t capacity;
	uint32_t min_khz;
	uint32_t step_khz;
};

const struct cluster *cluster_of(uint32_t cpu, uint32_t cpu_count);

static inline uint32_t cluster_khz(const struct cluster *cluster, uint32_t step)
{
	return cluster->min_khz + step * cluster->step_khz;
}
