/* Gives a scan's rows in order of columns that have few values, and within those as they came. It
 * deals them out to a list for each value, which spares SQLite its sort. */
#pragma once

#include "sinks/store/scan.h"

#define MAX_GROUPING_KEYS 2

struct grouping_plan {
	uint32_t cells; /* a bit for each that is read, the id always; texts must have few values */
	size_t keys[MAX_GROUPING_KEYS];
	size_t n_keys;
	bool descends[MAX_GROUPING_KEYS];
};

/* Reads the scan to its end. What does not fit in memory goes in a temporary file in `folder`. */
struct grouping *grouping_new(struct scan *scan, const struct grouping_plan *plan,
                              const char *folder, struct error *error);
/* For a plan with one INT key: the rows to come are those with that value, and no others. */
void grouping_select(struct grouping *self, int64_t value);
/* Only the plan's cells are set. NULL at the end, or on a failure. */
const union cell *grouping_next(struct grouping *self);
/* Takes NULL. */
void grouping_free(struct grouping *self);
