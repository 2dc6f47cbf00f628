#include "pipeline/base/map.h"

#include <stdlib.h>

#include "pipeline/base/hash.h"

static size_t home_slot(const struct map *map, const void *key)
{
	const union cell *words = key;
	uint64_t hash = 0;
	for (size_t i = 0; i < map->shape->n_keys; i++) {
		__uint128_t product =
			(__uint128_t)(hash ^ (uint64_t)words[i].integer) * 0x9e3779b97f4a7c15;
		hash = (uint64_t)product ^ (uint64_t)(product >> 64);
	}
	return (hash * 0x8bb84b93962eacc9 >> 32) & (map->n_slots - 1);
}

static bool has_key(const struct map *map, const union cell *row, const union cell *key)
{
	for (size_t i = 0; i < map->shape->n_keys; i++)
		if (row[i].integer != key[i].integer)
			return false;
	return true;
}

/* The slot that holds the key, or else the empty one where it belongs. */
static size_t find_slot(const struct map *map, const void *key)
{
	size_t slot = home_slot(map, key);
	while (map->slots[slot] && !has_key(map, map->slots[slot], key))
		slot = (slot + 1) & (map->n_slots - 1);
	return slot;
}

void *map_find(const struct map *map, const int64_t *key)
{
	return map->count ? map->slots[find_slot(map, key)] : NULL;
}

static void grow(struct map *map)
{
	union cell **old = map->slots;
	size_t n_old = map->n_slots;
	map->n_slots = n_old ? n_old * 2 : 8;
	map->slots = xcalloc(map->n_slots, sizeof(*map->slots));
	for (size_t i = 0; i < n_old; i++)
		if (old[i])
			map->slots[find_slot(map, old[i])] = old[i];
	free(old);
}

static void *get(struct map *map, const void *key, bool nullable)
{
	if (map->count * 3 >= map->n_slots)
		grow(map);
	union cell **slot = &map->slots[find_slot(map, key)];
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
	size_t hole = map->count ? find_slot(map, key) : 0;
	if (!map->count || !map->slots[hole])
		return;
	memcpy(map->slots[hole], &map->removed, sizeof(map->removed));
	map->removed = map->slots[hole];
	map->count--;
	/* Close the hole with each later row that had to probe past it. */
	for (size_t slot = (hole + 1) & mask; map->slots[slot]; slot = (slot + 1) & mask) {
		if (((slot - home_slot(map, map->slots[slot])) & mask) >= ((slot - hole) & mask)) {
			map->slots[hole] = map->slots[slot];
			hole = slot;
		}
	}
	map->slots[hole] = NULL;
}

void *map_next(const struct map *map, size_t *slot)
{
	while (*slot < map->n_slots)
		if (map->slots[(*slot)++])
			return map->slots[*slot - 1];
	return NULL;
}

static int compare_keys(const void *left, const void *right, void *shape)
{
	const union cell *a = *(void *const *)left;
	const union cell *b = *(void *const *)right;
	for (size_t i = 0; i < ((const struct shape *)shape)->n_keys; i++)
		if (a[i].integer != b[i].integer)
			return a[i].integer < b[i].integer ? -1 : 1;
	return 0;
}

void **map_sorted(const struct map *map)
{
	void **rows = xcalloc(map->count, sizeof(*rows));
	size_t count = 0;
	void *row;
	MAP_FOREACH(row, map)
		rows[count++] = row;
	qsort_r(rows, count, sizeof(*rows), compare_keys, (void *)map->shape);
	return rows;
}

void map_done(struct map *map)
{
	free(map->slots);
	arena_done(&map->rows);
	*map = (struct map){ .shape = map->shape };
}
