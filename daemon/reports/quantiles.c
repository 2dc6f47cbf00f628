#include "daemon/reports/quantiles.h"

#include <stdlib.h>

#include "pipeline/base/shape.h"
#include "pipeline/base/sort.h"

void quantiles_add_slowly(struct quantiles *quantiles, int64_t value, size_t most_kept)
{
	quantiles->is_sorted = false;
	if (!quantiles->buckets && quantiles->count < most_kept) {
		*ARRAY_PUSH(quantiles->values, quantiles->count) = value;
		return;
	}
	if (!quantiles->buckets) {
		quantiles->buckets = xcalloc(BUCKET_COUNT, sizeof(*quantiles->buckets));
		for (size_t i = 0; i < quantiles->count; i++)
			quantiles->buckets[bucket_of(quantiles->values[i])]++;
		free(quantiles->values);
		quantiles->values = NULL;
	}
	quantiles->buckets[bucket_of(value)]++;
	quantiles->count++;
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
