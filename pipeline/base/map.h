/* A hash table of rows of one shape, keyed by their leading INT columns. A row keeps its address
 * until it is removed. The map does not own the texts in its rows. */
#pragma once

#include "pipeline/base/shape.h"

struct map {
	const struct shape *shape;
	union cell **slots;
	size_t n_slots;
	size_t count;
	struct arena rows;
	void *removed; /* rows to reuse, each pointing to the next */
};

/* For any struct of 8-byte fields that is only ever kept in a map, and so needs no columns. */
#define MAP_SHAPE(tag, keys)                                                                     \
	static const struct shape tag##_shape = { NULL, sizeof(struct tag) / sizeof(union cell), \
		                                  keys }

#define MAP_OF(tag) ((struct map){ .shape = &tag##_shape })
#define KEY(...) ((const int64_t[]){ __VA_ARGS__ })

/* The body must neither add nor remove rows: for that, walk map_sorted(). */
#define MAP_FOREACH(row, map) for (size_t slot_ = 0; ((row) = map_next((map), &slot_)) != NULL;)

/* The analyzer cannot know that a key is as long as its map's shape says. */
/* NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult) */
ALWAYS_INLINE size_t map_home_slot(const struct map *map, const union cell *key, size_t n_keys)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < n_keys; i++)
		hash = ((hash >> 29 | hash << 35) ^ (uint64_t)key[i].integer) * 0x9e3779b97f4a7c15;
	return hash >> (__builtin_clzll(map->n_slots) + 1);
}

/* The slot that holds the key, or else the empty one where it belongs. */
ALWAYS_INLINE size_t map_slot(const struct map *map, const void *any_key, size_t n_keys)
{
	const union cell *key = any_key;
	for (size_t slot = map_home_slot(map, key, n_keys);;
	     slot = (slot + 1) & (map->n_slots - 1)) {
		const union cell *row = map->slots[slot];
		int64_t difference = 0;
		for (size_t i = 0; row && i < n_keys; i++) {
			difference |= row[i].integer ^ key[i].integer;
			KEEP_SCALAR(difference);
		}
		if (difference == 0)
			return slot;
	}
}

/* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult) */

ALWAYS_INLINE void *map_find(const struct map *map, const int64_t *key)
{
	/* Where the compiler can see how long the key is, it unrolls the loops. */
	size_t seen = __builtin_object_size(key, 3) / sizeof(*key);
	size_t n_keys = map->shape->n_keys;
	if (map->count == 0)
		return NULL;
	return map->slots[seen == n_keys ? map_slot(map, key, seen) : map_slot(map, key, n_keys)];
}
/* The row with that key, added with zeroes in its other columns if there was none. */
void *map_get(struct map *map, const int64_t *key);
/* Likewise, but a new row starts with NULLs. */
void *map_get_nullable(struct map *map, const int64_t *key);
/* Adds a copy of the row, or overwrites the one with its key. */
void *map_put(struct map *map, const void *row);
void map_remove(struct map *map, const int64_t *key);
void *map_next(const struct map *map, size_t *slot);
/* The map->count rows in key order, in an array to free. */
void **map_sorted(const struct map *map);
/* Empties a map that is going to be as large again. */
void map_clear(struct map *map);
/* Empties the map, which stays usable. */
void map_done(struct map *map);

static inline size_t map_size(const struct map *map)
{
	return map->rows.size + map->n_slots * sizeof(*map->slots);
}
