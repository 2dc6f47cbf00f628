/* Percentiles of non-negative numbers: exact while there are few enough to keep, then within 1%. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXACT_QUANTILES ((size_t)1000000)

/* A zeroed struct is empty. */
struct quantiles {
	int64_t *values;
	uint32_t *buckets; /* instead of the values */
	size_t count;
	bool is_sorted;
};

/* Once it has more than `most_kept`, it keeps only how many fell in each bucket. */
void quantiles_add_all(struct quantiles *quantiles, const int64_t *values, size_t count,
                       size_t most_kept);

static inline void quantiles_add(struct quantiles *quantiles, int64_t value)
{
	quantiles_add_all(quantiles, &value, 1, EXACT_QUANTILES);
}

/* Interpolated, and rounded to nearest. NULL if there are no values. */
int64_t quantiles_percentile(struct quantiles *quantiles, int percent);
void quantiles_done(struct quantiles *quantiles);
