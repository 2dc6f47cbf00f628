#include "tests/sim/clusters.h"

static const struct cluster little = { 280, 300000, 134400 };
static const struct cluster medium = { 780, 499200, 172800 };
static const struct cluster big = { 1024, 595200, 211200 };

/* Eight CPUs are 4 + 3 + 1, and other counts keep about those shares. */
const struct cluster *cluster_of(uint32_t cpu, uint32_t cpu_count)
{
	uint32_t eighth = cpu * 8 / cpu_count;
	if (eighth < 4)
		return &little;
	return eighth < 7 ? &medium : &big;
}
