#include "pipeline/base/sort.h"

#include <stdbool.h>
#include <sys/param.h>

#define MOVES_PER_ITEM 4
#define FREE_MOVES 512

/* For few items, or ones that are nearly in order. Gives up if they are neither. */
static bool sort_by_insertion(struct sort_item *items, size_t count)
{
	size_t moves = 0;
	for (size_t i = 1; i < count; i++) {
		struct sort_item item = items[i];
		size_t place = i;
		for (; place > 0 && items[place - 1].key > item.key; place--)
			items[place] = items[place - 1];
		items[place] = item;
		moves += i - place;
		if (moves > i * MOVES_PER_ITEM + FREE_MOVES)
			return false;
	}
	return true;
}

struct sort_item *sort_items(struct sort_item *items, struct sort_item *spare, size_t count)
{
	if (sort_by_insertion(items, count))
		return items;
	int64_t least = INT64_MAX;
	for (size_t i = 0; i < count; i++)
		least = MIN(least, items[i].key);
	uint64_t used_bits = 0;
	for (size_t i = 0; i < count; i++)
		used_bits |= (uint64_t)items[i].key - (uint64_t)least;
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if ((uint8_t)(used_bits >> shift) == 0)
			continue;
		size_t starts[256 + 1] = { 0 };
		for (size_t i = 0; i < count; i++)
			starts[(uint8_t)(((uint64_t)items[i].key - (uint64_t)least) >> shift) +
			       1]++;
		for (size_t digit = 0; digit < 256; digit++)
			starts[digit + 1] += starts[digit];
		for (size_t i = 0; i < count; i++)
			spare[starts[(uint8_t)(((uint64_t)items[i].key - (uint64_t)least) >>
			                       shift)]++] = items[i];
		struct sort_item *sorted = spare;
		spare = items;
		items = sorted;
	}
	return items;
}
