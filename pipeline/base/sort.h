/* A stable radix sort. Sweeps sort their state at every checkpoint, where qsort took a fifth of
 * their time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sort_item {
	int64_t key;
	const void *value;
};

/* `spare` has room for `count` items too. Returns whichever of the two holds the result. */
struct sort_item *sort_items(struct sort_item *items, struct sort_item *spare, size_t count);
