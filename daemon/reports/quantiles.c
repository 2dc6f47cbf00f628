#include "daemon/reports/quantiles.h"

#include <stdlib.h>

#include "pipeline/base/shape.h"
#include "pipeline/base/sort.h"

/* There are 64 buckets to each doubling, so a bucket's middle is within 0.8% of any number in it.
 */
#define BUCKET_COUNT (58 * 64)

static uint32_t bucket_of(int64_t value)
{
	unsigned shift = 57 - (unsigned)__builtin_clzll((uint64_t)value | 64);
	return shift * 64 + (uint32_t)(value >> shift);
}

static int64_t bucket_middle(uint32_t bucket)
{
	unsigned shift = bucket < 128 ? 0 : bucket / 64 - 1;
	return (int64_t)(((uint64_t)(bucket - shift * 64) << shift) + (UINT64_C(1) << shift) / 2);
}

static void add_to_buckets(uint32_t *buckets, const int64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buckets[bucket_of(MAX(values[i], 0))]++;
}

void quantiles_add_all(struct quantiles *quantiles, const int64_t *values, size_t count,
                       size_t most_kept)
{
	quantiles->is_sorted = false;
	if (!quantiles->buckets && quantiles->count + count <= most_kept) {
		for (size_t i = 0; i < count; i++)
			*ARRAY_PUSH(quantiles->values, quantiles->count) = values[i];
		return;
	}
	if (!quantiles->buckets) {
		quantiles->buckets = xcalloc(BUCKET_COUNT, sizeof(*quantiles->buckets));
		add_to_buckets(quantiles->buckets, quantiles->values, quantiles->count);
		free(quantiles->values);
		quantiles->values = NULL;
	}
	add_to_buckets(quantiles->buckets, values, count);
	quantiles->count += count;
}

static void sort_values(struct quantiles *quantiles)
{
	size_t count = quantiles->count;
	struct sort_item *items = xmalloc(2 * count * sizeof(*items));
	for (size_t i = 0; i < count; i++)
		items[i] = (struct sort_item){ quantiles->values[i], NULL };
	const struct sort_item *sorted = sort_items(items, items + count, count);
	for (size_t i = 0; i < count; i++)
		quantiles->values[i] = sorted[i].key;
	free(items);
	quantiles->is_sorted = true;
}

static int64_t value_at(struct quantiles *quantiles, size_t rank)
{
	if (!quantiles->buckets) {
		if (!quantiles->is_sorted)
			sort_values(quantiles);
		return quantiles->values[rank];
	}
	uint32_t bucket = 0;
	for (size_t seen = quantiles->buckets[0]; seen <= rank && bucket + 1 < BUCKET_COUNT;)
		seen += quantiles->buckets[++bucket];
	return bucket_middle(bucket);
}

int64_t quantiles_percentile(struct quantiles *quantiles, int percent)
{
	if (quantiles->count == 0)
		return NULL_INT;
	size_t hundredths = (quantiles->count - 1) * (size_t)percent;
	int64_t low = value_at(quantiles, hundredths / 100);
	__int128_t gap = value_at(quantiles, (hundredths + 99) / 100) - low;
	return low + (int64_t)((gap * (hundredths % 100) + 50) / 100);
}

void quantiles_done(struct quantiles *quantiles)
{
	free(quantiles->values);
	free(quantiles->buckets);
	*quantiles = (struct quantiles){ 0 };
}
