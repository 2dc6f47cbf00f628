/* Percentiles of non-negative numbers: exact while there are few enough to keep, then within 1%. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "pipeline/base/buckets.h"

#define EXACT_QUANTILES ((size_t)1000000)

/* A zeroed struct is empty. */
struct quantiles {
	int64_t *values;
	uint32_t *buckets; /* instead of the values */
	size_t count;
	bool is_sorted;
};

void quantiles_add_slowly(struct quantiles *quantiles, int64_t value, size_t most_kept);

static inline void quantiles_add(struct quantiles *quantiles, int64_t value)
{
	quantiles_add_slowly(quantiles, value, EXACT_QUANTILES);
}

/* For a number of which only the bucket is known. */
static inline void quantiles_add_bucket(struct quantiles *quantiles, uint32_t bucket)
{
	if (!quantiles->buckets) {
		quantiles_add_slowly(quantiles, bucket_middle(bucket), BUCKET_COUNT / 8);
		return;
	}
	quantiles->buckets[bucket]++;
	quantiles->count++;
}

/* Interpolated, and rounded to nearest. NULL if there are no values. */
int64_t quantiles_percentile(struct quantiles *quantiles, int percent);
void quantiles_done(struct quantiles *quantiles);
