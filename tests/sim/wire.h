/* A protobuf writer over a growing buffer. */
#pragma once

#include <string.h>

#include "tests/sim/base.h"

struct wire {
	uint8_t *data;
	size_t size;
	size_t capacity;
};

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

void wire_grow(struct wire *wire, size_t size);
void wire_done(struct wire *wire);

/* Returns room for `size` more bytes; the caller adds what it used to wire->size. */
static inline uint8_t *wire_reserve(struct wire *wire, size_t size)
{
	if (wire->capacity - wire->size <= size)
		wire_grow(wire, size);
	return wire->data + wire->size;
}

static inline void wire_append(struct wire *wire, const void *data, size_t size)
{
	if (size == 0)
		return;
	memcpy(wire_reserve(wire, size), data, size);
	wire->size += size;
}

/* A varint without a tag, as in a packed array. */
static inline void wire_append_varint(struct wire *wire, uint64_t value)
{
	uint8_t *start = wire_reserve(wire, 10), *end = start;
	for (; value >= 0x80; value >>= 7)
		*end++ = (uint8_t)(value | 0x80);
	*end++ = (uint8_t)value;
	wire->size += (size_t)(end - start);
}

static inline void wire_tag(struct wire *wire, uint32_t field, enum wire_type type)
{
	wire_append_varint(wire, field << 3 | type);
}

static inline void wire_varint(struct wire *wire, uint32_t field, uint64_t value)
{
	wire_tag(wire, field, WIRE_VARINT);
	wire_append_varint(wire, value);
}

void wire_fixed64(struct wire *wire, uint32_t field, uint64_t value);
void wire_double(struct wire *wire, uint32_t field, double value);
void wire_bytes(struct wire *wire, uint32_t field, const void *data, size_t size);
void wire_string(struct wire *wire, uint32_t field, const char *string);

/* Opens a nested message. Give the result to wire_end(). */
size_t wire_begin(struct wire *wire, uint32_t field);
void wire_end(struct wire *wire, size_t start);
