/* Memory levels in groups, followed through the window from the counter view's tallies. */
#pragma once

#include "daemon/reports/report.h"
#include "daemon/reports/sparkline.h"
#include "pipeline/views/counters_tally.h"

#define MAX_PARTS 4

/* Of the levels that held in one part of the window, if only for an instant. */
struct level_extremes {
	int64_t min, max; /* NULL if there were none */
};

/* A row of a report: the sum of one or more of the view's levels. */
struct level_group {
	int64_t process_group, kind, type, machine; /* the machine tells whole GPUs apart */
	const struct report_process *process;
	int64_t start, bytes;
	int64_t known_from;                /* NULL until it is known */
	int64_t ts;                        /* how far it has been followed */
	const struct level_member *latest; /* to change */
	int64_t busy_until;                /* the end of the latest run of several samples */
	double weighted;
	struct level_extremes parts[MAX_PARTS];
	int64_t samples; /* in the window, and the first few before it */
	int64_t allocs, frees, unmatched_frees, unidentified;
	int64_t carries_allocations;    /* into the window */
	int64_t live_count, live_bytes; /* for the caller */
	struct sparkline *trend;
};

/* One of the view's levels. */
struct level_member {
	int64_t upid, kind, type;
	struct level_group *group; /* NULL if it is not selected */
	int64_t bytes;
};

struct level_set {
	struct report *report;
	bool by_type, wants_trend;
	size_t n_parts; /* of equal length */

	struct map groups, members;
	struct arena trends;
	struct window part;
	size_t part_index;
	bool has_each_sample, needs_each_sample;
};

/* Fills a set that is zeroed but for its first four fields. It also minds losses, and says which
 * data sources are missing. */
void level_set_read(struct level_set *set);
void level_set_done(struct level_set *set);

/* NULL if the set has none for that process's Vulkan memory. It must not be by type. */
struct level_group *level_set_find(const struct level_set *set, int64_t upid,
                                   enum memory_kind kind);
struct window level_set_part(const struct level_set *set, size_t index);

const struct text *memory_kind_name(int64_t kind);
/* A memory type's number or a scope's name; NULL if the type is. */
const struct text *memory_type_name(struct report *report, int64_t kind, int64_t type);
