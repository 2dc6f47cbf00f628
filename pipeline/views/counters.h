/* What the parts of the counter view share. */
#pragma once

#include "pipeline/views/counters_tally.h"

extern const struct shape allocation_shape, device_shape, device_share_shape, allocation_name_shape;

#define RECENT_COUNTERS 1024
#define RECENT_CPUS 256

struct counters {
	struct map gpu_counters;
	struct map residency, level_counts; /* of this segment */
	struct recent_counter {
		int64_t machine, scope, counter;
		struct track *track; /* NULL if it is empty */
		bool looks_backward;
	} recent[RECENT_COUNTERS]; /* likewise */
	struct track
		*cpu_tracks[2][RECENT_CPUS]; /* likewise, by counter_type, of the first machine */
};

/* A backward-looking sample is the value since the one before it. */
void add_sample(struct fold *fold, struct track *track, int64_t id, int64_t ts, double value,
                bool looks_backward);

/* Tallies (counters_tally.c). Only a sweep keeps them. */

void tally_sample(struct fold *fold, struct track *track, int64_t ts, double value,
                  bool looks_backward);
/* Call it once a fact has made all its changes to the level. */
void tally_level(struct fold *fold, struct memory_level *level, int64_t ts);
struct level_count *level_count_of(struct fold *fold, int64_t upid, enum memory_kind kind,
                                   int64_t type);

/* Vulkan (vulkan*.c). */

void add_vulkan_event(struct fold *fold, uint32_t lane, const struct vulkan_memory_fact *fact);
void name_vulkan_object(struct fold *fold, uint32_t lane, const struct object_name_fact *fact);
void release_vulkan_memory(struct fold *fold, uint32_t lane, const struct process_fact *end);
