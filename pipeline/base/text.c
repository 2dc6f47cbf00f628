#include "pipeline/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/base/hash.h"

/* The table is larger than the facts of a lane that has fewer. */
#define ADDS_WORTH_SHORTS 1024
#define PENDING_MAGIC "\xff\0pend\0\xff"

int64_t text_hash(const struct text *text)
{
	if (!text)
		return 0;
	return (int64_t)(text->hash ? text->hash : hash_bytes(text_bytes(text)));
}

/* Texts of one size and hash are taken to be equal, as they are wherever a hash is a key. */
static const struct text **find_slot(const struct pool *pool, struct bytes bytes, uint64_t hash)
{
	for (size_t i = hash;; i++) {
		const struct text **slot = &pool->slots[i & (pool->n_slots - 1)];
		if (!*slot || ((*slot)->hash == hash && (*slot)->size == bytes_size(bytes)))
			return slot;
	}
}

static void grow(struct pool *pool)
{
	const struct text **old = pool->slots;
	size_t n_old = pool->n_slots;
	pool->n_slots = n_old ? n_old * 4 : 16;
	pool->slots = xcalloc(pool->n_slots, sizeof(*pool->slots));
	for (size_t i = 0; i < n_old; i++)
		if (old[i])
			*find_slot(pool, text_bytes(old[i]), old[i]->hash) = old[i];
	free(old);
}

static const struct text *add(struct pool *pool, struct bytes bytes, uint64_t hash)
{
	if (pool->count * 2 >= pool->n_slots)
		grow(pool);
	const struct text **slot = find_slot(pool, bytes, hash);
	if (!*slot) {
		size_t size = bytes_size(bytes);
		struct text *text = arena_alloc(&pool->arena, sizeof(*text) + size);
		*text = (struct text){ memcpy(text + 1, bytes.at, size), size, hash };
		*slot = text;
		pool->count++;
	}
	return *slot;
}

const struct text *pool_add(struct pool *pool, struct bytes bytes)
{
	return add(pool, bytes, hash_bytes(bytes));
}

void pool_drop_shorts(struct pool *pool)
{
	free(pool->shorts);
	pool->shorts = NULL;
}

const struct text *pool_add_without_shorts(struct pool *pool, struct bytes bytes)
{
	if (++pool->n_short_adds > ADDS_WORTH_SHORTS) {
		pool->shorts = xmalloc(sizeof(*pool->shorts));
		memset(pool->shorts, 0,
		       offsetof(struct short_texts, texts) + sizeof(struct short_text));
	}
	return pool_add(pool, bytes);
}

const struct text *pool_add_short_slowly(struct pool *pool, struct bytes bytes,
                                         struct short_text key, size_t slot)
{
	struct short_texts *shorts = pool->shorts;
	key.text = pool_add(pool, bytes);
	if (!shorts->slots[slot] && shorts->count + 1 < POOL_SHORT_TEXTS)
		shorts->slots[slot] = (uint16_t)++shorts->count;
	if (shorts->slots[slot])
		shorts->texts[shorts->slots[slot]] = key;
	return key.text;
}

const char *pool_add_terminated(struct pool *pool, struct bytes bytes)
{
	char *copy = memcpy(arena_alloc(&pool->arena, bytes_size(bytes) + 1), bytes.at,
	                    bytes_size(bytes));
	copy[bytes_size(bytes)] = '\0';
	return copy;
}

const struct text *pool_add_string(struct pool *pool, const char *string)
{
	return string ? pool_add(pool, string_bytes(string)) : NULL;
}

const struct text *pool_add_text(struct pool *pool, const struct text *text)
{
	return text ? add(pool, text_bytes(text), (uint64_t)text_hash(text)) : NULL;
}

const struct text *pool_printf(struct pool *pool, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *string = xvasprintf(format, arguments);
	va_end(arguments);
	const struct text *text = pool_add_string(pool, string);
	free(string);
	return text;
}

const struct text *pool_add_decimal(struct pool *pool, int64_t number)
{
	char digits[24];
	snprintf(digits, sizeof(digits), "%lld", (long long)number);
	return pool_add_string(pool, digits);
}

void pool_done(struct pool *pool)
{
	arena_done(&pool->arena);
	free(pool->slots);
	free(pool->shorts);
	*pool = (struct pool){ 0 };
}

void pending_text_write(uint8_t text[PENDING_TEXT_SIZE], int64_t key)
{
	memcpy(text, PENDING_MAGIC, sizeof(PENDING_MAGIC) - 1);
	memcpy(text + sizeof(PENDING_MAGIC) - 1, &key, sizeof(key));
}

bool pending_text_key(struct bytes text, int64_t *key)
{
	size_t magic_size = sizeof(PENDING_MAGIC) - 1;
	if (bytes_size(text) != PENDING_TEXT_SIZE ||
	    memcmp(text.at, PENDING_MAGIC, magic_size) != 0)
		return false;
	memcpy(key, text.at + magic_size, sizeof(*key));
	return true;
}
