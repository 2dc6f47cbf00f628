/* Reading and writing varints and length-prefixed runs, which protobuf and our own formats share.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "pipeline/base/memory.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* For helpers of the innermost loops, whose arguments must stay in registers. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* For functions of loops over arrays. arm64's vectors always have what they need; x86's may not. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

/* Keeps a value out of vector registers. Loading two words at once, just after they were stored one
 * by one, stalls until every earlier store is done. */
#define KEEP_SCALAR(value) __asm__("" : "+r"(value))

#define CACHE_LINE 64

/* Compilers ask x86 only for a copy to read, and the store then waits for the other core. */
ALWAYS_INLINE void prefetch_to_write(const void *address)
{
#ifdef __x86_64__
	__asm__("prefetchw (%0)" : : "r"(address));
#else
	__builtin_prefetch(address, 1);
#endif
}

#define VARINT_MAX_SIZE 10

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8,
               "gtrace needs a 64-bit little-endian machine");

/* Borrowed bytes. Each bytes_take function consumes from the front, and on false, which means that
 * the bytes ended or are malformed, consumes nothing. */
struct bytes {
	const uint8_t *at;
	const uint8_t *end;
};

static inline struct bytes bytes_of(const void *data, size_t size)
{
	const uint8_t *start = data ? data : (const void *)"";
	return (struct bytes){ start, start + size };
}

static inline struct bytes string_bytes(const char *string)
{
	return bytes_of(string, strlen(string));
}

static inline size_t bytes_size(struct bytes bytes)
{
	return (size_t)(bytes.end - bytes.at);
}

static inline bool bytes_start_with(struct bytes bytes, const char *prefix)
{
	return bytes_size(bytes) >= strlen(prefix) && memcmp(bytes.at, prefix, strlen(prefix)) == 0;
}

static inline bool bytes_equal(struct bytes bytes, const char *string)
{
	return bytes_size(bytes) == strlen(string) && bytes_start_with(bytes, string);
}

/* Decimal digits after an optional minus sign, and nothing else. */
bool bytes_parse_integer(struct bytes digits, uint64_t *value);

/* Returns the varint's size, or 0. */
size_t varint_read_slowly(const uint8_t *at, const uint8_t *end, uint64_t *value);

/* Joins the low 7 bits of each byte. */
ALWAYS_INLINE uint32_t join_4_septets(uint32_t word)
{
	word &= 0x7f7f7f7f;
	word -= (word & 0x7f007f00) >> 1;
	return (word & 0xffff) | word >> 16 << 14;
}

ALWAYS_INLINE uint64_t join_8_septets(uint64_t word)
{
	word &= 0x7f7f7f7f7f7f7f7f;
	word -= (word & 0x7f007f007f007f00) >> 1;
	word -= 3 * (word >> 2 & 0x0fffc0000fffc000);
	return (uint32_t)word | word >> 32 << 28;
}

/* Takes a varint of up to 4 bytes from where 4 can be read, without branching on its size. */
ALWAYS_INLINE bool varint_take_short(const uint8_t **at, uint64_t *value)
{
	uint32_t word;
	memcpy(&word, *at, sizeof(word));
	uint32_t stops = ~word & 0x80808080;
	if (unlikely(!stops))
		return false;
	*at += (unsigned)__builtin_ctz(stops) / 8 + 1;
	*value = join_4_septets(word & (stops ^ (stops - 1)));
	return true;
}

ALWAYS_INLINE bool bytes_take_varint_slowly(struct bytes *bytes, uint64_t *value)
{
	uint64_t slow_value = 0;
	size_t size = varint_read_slowly(bytes->at, bytes->end, &slow_value);
	bytes->at += size;
	*value = slow_value;
	return size > 0;
}

/* These three take any varint. The first two are for values whose size varies from one to the next,
 * up to 28 bits and up to 56; the last is for those that are mostly one byte. */

ALWAYS_INLINE bool bytes_take_short_varint(struct bytes *bytes, uint64_t *value)
{
	return likely(bytes_size(*bytes) >= 4 && varint_take_short(&bytes->at, value)) ||
	       bytes_take_varint_slowly(bytes, value);
}

ALWAYS_INLINE bool bytes_take_wide_varint(struct bytes *bytes, uint64_t *value)
{
	if (likely(bytes_size(*bytes) >= 8)) {
		uint64_t word;
		memcpy(&word, bytes->at, 8);
		uint64_t stops = ~word & 0x8080808080808080;
		if (likely(stops)) {
			bytes->at += (unsigned)__builtin_ctzll(stops) / 8 + 1;
			*value = join_8_septets(word & (stops ^ (stops - 1)));
			return true;
		}
	}
	return bytes_take_short_varint(bytes, value);
}

ALWAYS_INLINE bool bytes_take_varint(struct bytes *bytes, uint64_t *value)
{
	if (likely(bytes->at < bytes->end && *bytes->at < 0x80)) {
		*value = *bytes->at++;
		return true;
	}
	return bytes_take_wide_varint(bytes, value);
}

ALWAYS_INLINE bool bytes_take(struct bytes *bytes, uint64_t size, struct bytes *taken)
{
	if (unlikely(size > bytes_size(*bytes)))
		return false;
	*taken = (struct bytes){ bytes->at, bytes->at + size };
	bytes->at += size;
	return true;
}

ALWAYS_INLINE bool bytes_take_copy(struct bytes *bytes, void *copy, size_t size)
{
	struct bytes taken;
	if (!bytes_take(bytes, size, &taken))
		return false;
	memcpy(copy, taken.at, size);
	return true;
}

/* A varint length, then that many bytes. */
ALWAYS_INLINE bool bytes_take_sized(struct bytes *bytes, struct bytes *taken)
{
	struct bytes rest = *bytes;
	uint64_t size;
	if (!bytes_take_varint(&rest, &size) || !bytes_take(&rest, size, taken))
		return false;
	*bytes = rest;
	return true;
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
	return bytes_of(buffer->data, buffer->size);
}

/* Needs room for VARINT_MAX_SIZE bytes. Returns where it ends. */
static inline uint8_t *varint_write(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at = (uint8_t)value;
	return at + 1;
}

void buffer_put_varint(struct buffer *buffer, uint64_t value);
void buffer_put_decimal(struct buffer *buffer, uint64_t value);
void buffer_put_sized(struct buffer *buffer, struct bytes bytes);

static inline uint64_t zigzag(int64_t value)
{
	return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t unzigzag(uint64_t value)
{
	return (int64_t)(value >> 1 ^ (0 - (value & 1)));
}

/* Arithmetic on numbers that a trace chose, which may overflow. */
static inline int64_t wrapping_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_sub(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t saturating_add(int64_t a, int64_t b)
{
	int64_t sum;
	if (__builtin_add_overflow(a, b, &sum))
		return b > 0 ? INT64_MAX : INT64_MIN;
	return sum;
}
