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
	struct short_texts *shorts; /* once pool_add_short() has been used enough */
	size_t n_short_adds;
};

#define POOL_SHORT_BITS 13
#define POOL_SHORT_TEXTS 2048

/* Sparse slots make collisions rare, and dense entries keep it in the cache. */
struct short_texts {
	size_t count;
	uint16_t slots[1 << POOL_SHORT_BITS]; /* entry 0 matches nothing */
	struct short_text {
		uint64_t words[2];
		const struct text *text;
	} texts[POOL_SHORT_TEXTS];
};

const struct text *pool_add(struct pool *pool, struct bytes bytes);
const struct text *pool_add_string(struct pool *pool, const char *string);
/* A copy that ends with a NUL, for C's functions. It is not shared. */
const char *pool_add_terminated(struct pool *pool, struct bytes bytes);
/* NULL stays NULL. */
const struct text *pool_add_text(struct pool *pool, const struct text *text);
const struct text *pool_printf(struct pool *pool, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
const struct text *pool_add_decimal(struct pool *pool, int64_t number);
void pool_done(struct pool *pool);

/* For when no more short texts will come. */
void pool_drop_shorts(struct pool *pool);
const struct text *pool_add_without_shorts(struct pool *pool, struct bytes bytes);
const struct text *pool_add_short_slowly(struct pool *pool, struct bytes bytes,
                                         struct short_text key, size_t slot);

/* Quicker than pool_add() for a short text that comes often, such as a thread's name. The bytes up
 * to `limit` can be read. */
ALWAYS_INLINE const struct text *pool_add_short(struct pool *pool, struct bytes bytes,
                                                const uint8_t *limit)
{
	uint64_t words[2];
	size_t size = bytes_size(bytes);
	if (unlikely(size >= sizeof(words) || (size_t)(limit - bytes.at) < sizeof(words)))
		return pool_add(pool, bytes);
	/* Its bytes, then zeroes, then its size plus one, so that no key is all zeroes. */
	static const uint8_t ones[32] = { [0 ... 15] = 0xff };
	uint64_t mask[2];
	memcpy(words, bytes.at, sizeof(words));
	memcpy(mask, ones + sizeof(words) - size, sizeof(mask));
	uint64_t low = words[0] & mask[0];
	uint64_t high = (words[1] & mask[1]) | (uint64_t)(size + 1) << 56;
	if (unlikely(!pool->shorts))
		return pool_add_without_shorts(pool, bytes);
	uint64_t slot =
		(low ^ high * 0x8bb84b93962eacc9) * 0x9e3779b97f4a7c15 >> (64 - POOL_SHORT_BITS);
	const struct short_text *known = pool->shorts->texts + pool->shorts->slots[slot];
	if (likely(!((known->words[0] ^ low) | (known->words[1] ^ high))))
		return known->text;
	return pool_add_short_slowly(pool, bytes, (struct short_text){ { low, high }, NULL }, slot);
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
