/* What the counter view offers to reports: its tallies, and the ledgers that carry values in. */
#pragma once

#include <math.h>

#include "pipeline/views/tracks.h"

enum { TALLY_SAMPLE_RUNS, TALLY_RESIDENCY, TALLY_LEVEL_RUNS, TALLY_LEVEL_COUNTS };

enum {
	LEDGER_ALLOCATIONS = FIRST_OWN_LEDGER,
	LEDGER_DEVICES,
	LEDGER_DEVICE_SHARES,
	LEDGER_MEMORY_LEVELS,
	LEDGER_ALLOCATION_NAMES,
};

/* A memory level's type is a memory type, a driver scope or, for MEMORY_TOTAL, a ugpu. Each Vulkan
 * kind also has the sum of its types as a level, since a peak cannot be had from theirs. */
enum memory_kind { MEMORY_DEVICE, MEMORY_BOUND, MEMORY_DRIVER, MEMORY_TOTAL };
#define ALL_TYPES (-1)
/* More than a level with a single sample shows, which is that and its end. */
#define MANY_SAMPLES 3

/* clang-format off */

/* Consecutive samples of a track. Runs are in the order of their first samples. The columns from
 * `covered` on are of the intervals between its samples: whoever joins runs adds those between. */
#define SAMPLE_RUN_COLUMNS(X) \
	X(INT, track_id) \
	X(INT, looks_backward, .coding = JOINT) \
	X(INT, samples) \
	X(INT, first_ts, .coding = JOINT) \
	X(INT, last_ts, .coding = JOINT) \
	X(INT, covered, .coding = JOINT) \
	X(INT, max_gap, .coding = JOINT) \
	X(REAL, first_sample) \
	X(REAL, last_sample) \
	X(REAL, first) \
	X(REAL, last) \
	X(REAL, min) \
	X(REAL, max) \
	X(REAL, weighted) /* each value times how long it held */ \
	X(REAL, sum)
SHAPE_DECLARE(sample_run, SAMPLE_RUN_COLUMNS);

/* The time at a value between the samples of one run. */
#define RESIDENCY_COLUMNS(X) X(INT, track_id) X(INT, value_bits) X(INT, dur, .coding = PLAIN)
SHAPE_DECLARE(residency, RESIDENCY_COLUMNS);

#define LEVEL_KEY_COLUMNS(X) X(INT, upid) X(INT, kind, .coding = JOINT) X(INT, type, .coding = JOINT)

#define MEMORY_LEVEL_COLUMNS(X) LEVEL_KEY_COLUMNS(X) \
	X(INT, bytes) \
	X(INT, allocations) /* live ones; not kept for ALL_TYPES */ \
	X(INT, types) /* of ALL_TYPES: a bit for each type that has a level */ \
	X(INT, samples) /* counted up to MANY_SAMPLES */ \
	X(INT, has_ended) /* a level goes with its process, unless it had a single sample */ \
	X(INT, run)
SHAPE_DECLARE(memory_level, MEMORY_LEVEL_COLUMNS);

/* Like a sample run. `weighted` is up to last_ts, and min and max include the last level. */
#define LEVEL_RUN_COLUMNS(X) LEVEL_KEY_COLUMNS(X) \
	X(INT, samples) \
	X(INT, first_ts, .coding = DELTA) \
	X(INT, last_ts, .coding = DELTA) \
	X(INT, first) \
	X(INT, last) \
	X(INT, min) \
	X(INT, max) \
	X(REAL, weighted)
SHAPE_DECLARE(level_run, LEVEL_RUN_COLUMNS);

/* The type of an unmatched free is NULL unless the event states it. */
#define LEVEL_COUNT_COLUMNS(X) LEVEL_KEY_COLUMNS(X) \
	X(INT, allocs) \
	X(INT, frees) \
	X(INT, unmatched_frees) \
	X(INT, unidentified) /* allocs that cannot be told from their like */
SHAPE_DECLARE(level_count, LEVEL_COUNT_COLUMNS);
/* clang-format on */

struct counters_focus {
	int64_t longest_run; /* -1 makes each sample a run */
	bool only_levels;
	/* The ids of the tracks to tally residency for. If NULL, it is those with few values. */
	const struct map *residents;
};

/* A value that is not a number covers nothing. */
ALWAYS_INLINE void sample_run_cover(struct sample_run *run, double value, int64_t dur)
{
	if (unlikely(dur <= 0 || isnan(value)))
		return;
	if (unlikely(run->covered == 0))
		run->first = run->min = run->max = value;
	run->last = value;
	run->min = MIN(run->min, value);
	run->max = MAX(run->max, value);
	run->weighted += value * (double)dur;
	run->covered += dur;
	run->max_gap = MAX(run->max_gap, dur);
}

void residency_add(struct map *residency, int64_t track_id, double value, int64_t dur);

/* Whether a stored tally has the residency of a track of that type. */
bool has_few_values(const struct text *track_type);

struct live_allocation {
	int64_t ts;
	int64_t upid;
	enum memory_kind kind;
	int64_t type;
	int64_t handle; /* or its address */
	int64_t size;
	const struct text *function;
};

/* Reads an entry of LEDGER_ALLOCATIONS. Returns false unless it is a live allocation with an
 * identity, made at since <= ts < limit. Like the next, it leaves the ledgers as they are. */
bool read_live_allocation(struct fold *fold, const void *entry, int64_t since, int64_t limit,
                          struct live_allocation *live);
/* What its process has named it, or NULL. The text may be in the pool. */
const struct text *live_allocation_name(struct fold *fold, const struct live_allocation *live,
                                        struct pool *pool);

/* NULL if there is no such scope. */
const struct text *vulkan_scope_name(int64_t scope);
