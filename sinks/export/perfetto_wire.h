/* Writes protobuf by field number. protobuf-c would need a struct for each event, and two passes.
 */
#pragma once

#include "pipeline/base/shape.h"
#include "pipeline/decode/wire.h"

ALWAYS_INLINE uint8_t *space_for(struct buffer *out, size_t size)
{
	return likely(out->capacity - out->size >= size) ? out->data + out->size
	                                                 : buffer_reserve(out, size);
}

/* An element of a packed array. */
ALWAYS_INLINE void put_element(struct buffer *out, int64_t value)
{
	uint8_t *end = varint_write(space_for(out, VARINT_MAX_SIZE), (uint64_t)value);
	out->size = (size_t)(end - out->data);
}

ALWAYS_INLINE void put_head(struct buffer *out, uint32_t field, enum wire_type type, uint64_t value)
{
	uint8_t *at = varint_write(space_for(out, (size_t)2 * VARINT_MAX_SIZE), field << 3 | type);
	out->size = (size_t)(varint_write(at, value) - out->data);
}

ALWAYS_INLINE void put_int(struct buffer *out, uint32_t field, int64_t value)
{
	put_head(out, field, WIRE_VARINT, (uint64_t)value);
}

ALWAYS_INLINE void put_unless_null(struct buffer *out, uint32_t field, int64_t value)
{
	if (value != NULL_INT)
		put_int(out, field, value);
}

ALWAYS_INLINE void put_unless_zero(struct buffer *out, uint32_t field, int64_t value)
{
	if (value != 0)
		put_int(out, field, value);
}

ALWAYS_INLINE void put_bytes(struct buffer *out, uint32_t field, struct bytes bytes)
{
	put_head(out, field, WIRE_BYTES, bytes_size(bytes));
	buffer_append(out, bytes.at, bytes_size(bytes));
}

/* Nothing for NULL. */
ALWAYS_INLINE void put_text(struct buffer *out, uint32_t field, const struct text *text)
{
	if (text)
		put_bytes(out, field, text_bytes(text));
}

ALWAYS_INLINE void put_fixed(struct buffer *out, uint32_t field, const void *value, size_t size)
{
	put_element(out, field << 3 | (size == 8 ? WIRE_FIXED64 : WIRE_FIXED32));
	memcpy(space_for(out, size), value, size);
	out->size += size;
}

static inline void put_fixed_unless_null(struct buffer *out, uint32_t field, int64_t value)
{
	if (value != NULL_INT)
		put_fixed(out, field, &value, sizeof(value));
}

/* Returns where the message's fields start, for end_message(). */
ALWAYS_INLINE size_t begin_message(struct buffer *out, uint32_t field)
{
	put_head(out, field, WIRE_BYTES, 0);
	return out->size;
}

/* Most lengths fit the one byte that was left for them. */
ALWAYS_INLINE void end_message(struct buffer *out, size_t start)
{
	size_t size = out->size - start;
	if (unlikely(size >= 0x80)) {
		size_t extra = (size_t)(63 - __builtin_clzll(size)) / 7;
		space_for(out, extra);
		memmove(out->data + start + extra, out->data + start, size);
		out->size += extra;
	}
	varint_write(out->data + start - 1, size);
}
