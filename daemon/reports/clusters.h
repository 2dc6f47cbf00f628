/* A session's CPUs, and the type of each one's cluster. */
#pragma once

#include "pipeline/base/map.h"
#include "sinks/store/reader.h"

struct clustered_cpu {
	int64_t ucpu;
	int64_t cpu, machine;
	int64_t cluster_id;
	const struct text *cluster; /* little, medium or big; NULL where the trace does not say */
};

/* A map of struct clustered_cpu by ucpu, for map_done(). Its texts last for ever. */
struct map clusters_load(struct reader *reader);
