/* A bump allocator: many small allocations, released together. A zeroed struct is an empty arena.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct arena {
	struct arena_chunk *chunks; /* the newest, and largest, first */
	uint8_t *next;
	size_t room;
	size_t size; /* of all chunks */
};

void arena_grow(struct arena *arena, size_t size);

/* Aligned for any of our types, and not zeroed. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	if (size >= arena->room)
		arena_grow(arena, size);
	void *memory = arena->next;
	arena->next += size;
	arena->room -= size;
	return memory;
}

/* Releases every allocation, but keeps a chunk for the next ones. */
void arena_reset(struct arena *arena);
void arena_done(struct arena *arena);
