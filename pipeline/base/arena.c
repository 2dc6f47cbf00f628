#include "pipeline/base/arena.h"

#include <stdlib.h>

#include "pipeline/base/memory.h"

#define FIRST_CHUNK 256
#define LARGEST_REGULAR_CHUNK (256 * KIB)

struct arena_chunk {
	struct arena_chunk *older;
	size_t size;
	uint8_t data[];
};

static void use_chunk(struct arena *arena, struct arena_chunk *chunk)
{
	chunk->older = arena->chunks;
	arena->chunks = chunk;
	arena->next = chunk->data;
	arena->room = chunk->size;
	arena->size += chunk->size;
}

void arena_grow(struct arena *arena, size_t size)
{
	size_t regular = MIN(arena->size + FIRST_CHUNK, LARGEST_REGULAR_CHUNK);
	size = MAX(size + 8, regular);
	struct arena_chunk *chunk = xmalloc(sizeof(*chunk) + size);
	chunk->size = size;
	use_chunk(arena, chunk);
}

void arena_reset(struct arena *arena)
{
	struct arena_chunk *kept = arena->chunks;
	if (!kept || kept->size > LARGEST_REGULAR_CHUNK) {
		arena_done(arena);
		return;
	}
	arena->chunks = kept->older;
	arena_done(arena);
	use_chunk(arena, kept);
}

void arena_done(struct arena *arena)
{
	while (arena->chunks) {
		struct arena_chunk *older = arena->chunks->older;
		free(arena->chunks);
		arena->chunks = older;
	}
	*arena = (struct arena){ 0 };
}
