#include "pipeline/base/map.h"

#include <stdlib.h>

#include "pipeline/base/sort.h"

#define SLOTS_IN_A_RUN 8

static void grow(struct map *map)
{
	union cell **old = map->slots;
	size_t n_old = map->n_slots;
	map->n_slots = n_old ? n_old * 2 : SLOTS_IN_A_RUN;
	map->slots = xcalloc(map->n_slots, sizeof(*map->slots));
	for (size_t i = 0; i < n_old; i++)
		if (old[i])
			map->slots[map_slot(map, old[i], map->shape->n_keys)] = old[i];
	free(old);
}

static void *get(struct map *map, const void *key, bool nullable)
{
	if (map->count * 3 >= map->n_slots)
		grow(map);
	union cell **slot = &map->slots[map_slot(map, key, map->shape->n_keys)];
	if (*slot)
		return *slot;
	void *row = map->removed;
	if (row)
		memcpy(&map->removed, row, sizeof(map->removed));
	else
		row = arena_alloc(&map->rows, shape_row_size(map->shape));
	if (nullable)
		row_set_null(map->shape, row);
	else
		memset(row, 0, shape_row_size(map->shape));
	map->count++;
	return *slot = memcpy(row, key, map->shape->n_keys * sizeof(union cell));
}

void *map_get(struct map *map, const int64_t *key)
{
	return get(map, key, false);
}

void *map_get_nullable(struct map *map, const int64_t *key)
{
	return get(map, key, true);
}

void *map_put(struct map *map, const void *row)
{
	return memcpy(get(map, row, false), row, shape_row_size(map->shape));
}

void map_remove(struct map *map, const int64_t *key)
{
	size_t mask = map->n_slots - 1;
	size_t hole = map->count ? map_slot(map, key, map->shape->n_keys) : 0;
	if (!map->count || !map->slots[hole])
		return;
	memcpy(map->slots[hole], &map->removed, sizeof(map->removed));
	map->removed = map->slots[hole];
	map->count--;
	/* Close the hole with each later row that had to probe past it. */
	for (size_t slot = (hole + 1) & mask; map->slots[slot]; slot = (slot + 1) & mask) {
		if (((slot - map_home_slot(map, map->slots[slot], map->shape->n_keys)) & mask) >=
		    ((slot - hole) & mask)) {
			map->slots[hole] = map->slots[slot];
			hole = slot;
		}
	}
	map->slots[hole] = NULL;
}

/* Runs of slots are taken far apart. In the order of their hashes, rows that went on into a smaller
 * map would all crowd into one part of it. */
void *map_next(const struct map *map, size_t *slot)
{
	size_t stride = map->n_slots / SLOTS_IN_A_RUN * 0x9e3779b9 >> 32 | 1;
	while (*slot < map->n_slots) {
		size_t nth = (*slot)++;
		size_t run = nth / SLOTS_IN_A_RUN * stride * SLOTS_IN_A_RUN;
		union cell *row = map->slots[(run + nth % SLOTS_IN_A_RUN) & (map->n_slots - 1)];
		if (row)
			return row;
	}
	return NULL;
}

void **map_sorted(const struct map *map)
{
	size_t count = map->count;
	struct sort_item *both = xmalloc(2 * count * sizeof(*both));
	struct sort_item *items = both;
	size_t slot = 0;
	for (size_t i = 0; i < count; i++)
		items[i].value = map_next(map, &slot);
	for (size_t key = map->shape->n_keys; key-- > 0;) {
		for (size_t i = 0; i < count; i++)
			items[i].key = ((const union cell *)items[i].value)[key].integer;
		items = sort_items(items, items == both ? both + count : both, count);
	}
	void **rows = xmalloc(count * sizeof(*rows));
	for (size_t i = 0; i < count; i++)
		rows[i] = (void *)items[i].value;
	free(both);
	return rows;
}

void map_clear(struct map *map)
{
	if (map->count > 0)
		memset(map->slots, 0, map->n_slots * sizeof(*map->slots));
	arena_done(&map->rows);
	map->count = 0;
	map->removed = NULL;
}

void map_done(struct map *map)
{
	free(map->slots);
	arena_done(&map->rows);
	*map = (struct map){ .shape = map->shape };
}
