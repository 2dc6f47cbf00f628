/* Strings from a trace: any bytes, with no terminator. A NULL pointer is SQL's NULL. */
#pragma once

#include "pipeline/base/arena.h"
#include "pipeline/base/bytes.h"

struct text {
	const char *data;
	size_t size;
	uint64_t hash; /* 0 in a literal: use text_hash() */
};

#define TEXT_LITERAL(string)                  \
	{                                     \
		string, sizeof(string) - 1, 0 \
	}
/* A pointer to a literal that lives for ever. */
#define TEXT(string)                                                     \
	({                                                               \
		static const struct text literal = TEXT_LITERAL(string); \
		&literal;                                                \
	})
/* The name of an enum's value in an array of literals. */
#define TEXT_AT(names, value, otherwise) \
	((uint64_t)(value) < ARRAY_SIZE(names) ? &(names)[value] : (otherwise))
/* The arguments for a "%.*s". */
#define TEXT_PRINTF(text) (text) ? (int)(text)->size : 0, (text) ? (text)->data : ""

static inline struct bytes text_bytes(const struct text *text)
{
	return text ? bytes_of(text->data, text->size) : bytes_of("", 0);
}

/* Equal for equal texts, and 0 for NULL. */
int64_t text_hash(const struct text *text);

/* Owns one copy of each distinct text, so that within a pool equal texts are equal pointers.
 * A zeroed struct is an empty pool. */
struct pool {
	struct arena arena;
	const struct text **slots;
	size_t n_slots;
	size_t count;
	const struct text **hinted; /* POOL_HINTS of them, once pool_add_like() is used */
};

#define POOL_HINTS 1024

const struct text *pool_add(struct pool *pool, struct bytes bytes);
const struct text *pool_add_string(struct pool *pool, const char *string);
/* NULL stays NULL. */
const struct text *pool_add_text(struct pool *pool, const struct text *text);
const struct text *pool_printf(struct pool *pool, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
const struct text *pool_add_decimal(struct pool *pool, int64_t number);
void pool_done(struct pool *pool);

const struct text *pool_add_under_hint(struct pool *pool, struct bytes bytes, uint64_t hint);

/* Quicker than pool_add() if the text is mostly the one last added with the same hint, as a
 * thread's name is with its tid. */
ALWAYS_INLINE const struct text *pool_add_like(struct pool *pool, struct bytes bytes, uint64_t hint)
{
	const struct text *last = likely(pool->hinted) ? pool->hinted[hint % POOL_HINTS] : NULL;
	if (likely(last && last->size == bytes_size(bytes) &&
	           memcmp(last->data, bytes.at, last->size) == 0))
		return last;
	return pool_add_under_hint(pool, bytes, hint);
}

static inline size_t pool_size(const struct pool *pool)
{
	return pool->arena.size + pool->n_slots * sizeof(*pool->slots);
}

/* A pending text stands in for an interned string whose definition has not arrived. It is stored as
 * it is, and looked up by its key when read. */
#define PENDING_TEXT_SIZE 16
void pending_text_write(uint8_t text[PENDING_TEXT_SIZE], int64_t key);
bool pending_text_key(struct bytes text, int64_t *key);

/* Gives the definition of a pending text, or NULL if there is none. */
struct resolver {
	const struct text *(*resolve)(void *context, int64_t key, struct pool *pool);
	void *context;
};
