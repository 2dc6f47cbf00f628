#include "tests/sim/wire.h"

#include <endian.h>
#include <stdlib.h>

/* Like Perfetto's writer, we give a nested message's length one byte if that is enough, and
 * otherwise a varint padded to four. */
enum { PADDED_LENGTH_SIZE = 4 };

void wire_grow(struct wire *wire, size_t size)
{
	wire->capacity = 2 * (wire->size + size) + 256;
	wire->data = xrealloc(wire->data, wire->capacity);
}

void wire_done(struct wire *wire)
{
	free(wire->data);
	*wire = (struct wire){ 0 };
}

void wire_fixed64(struct wire *wire, uint32_t field, uint64_t value)
{
	value = htole64(value);
	wire_tag(wire, field, WIRE_FIXED64);
	wire_append(wire, &value, sizeof(value));
}

void wire_double(struct wire *wire, uint32_t field, double value)
{
	uint64_t bits;
	memcpy(&bits, &value, sizeof(bits));
	wire_fixed64(wire, field, bits);
}

void wire_bytes(struct wire *wire, uint32_t field, const void *data, size_t size)
{
	wire_tag(wire, field, WIRE_BYTES);
	wire_append_varint(wire, size);
	wire_append(wire, data, size);
}

void wire_string(struct wire *wire, uint32_t field, const char *string)
{
	wire_bytes(wire, field, string, strlen(string));
}

size_t wire_begin(struct wire *wire, uint32_t field)
{
	wire_tag(wire, field, WIRE_BYTES);
	wire_append_varint(wire, 0);
	return wire->size;
}

void wire_end(struct wire *wire, size_t start)
{
	size_t length = wire->size - start;
	if (length < 0x80) {
		wire->data[start - 1] = (uint8_t)length;
		return;
	}
	wire_reserve(wire, PADDED_LENGTH_SIZE);
	uint8_t *prefix = wire->data + start - 1;
	memmove(prefix + PADDED_LENGTH_SIZE, prefix + 1, length);
	wire->size += PADDED_LENGTH_SIZE - 1;
	for (int i = 0; i < PADDED_LENGTH_SIZE; i++, length >>= 7)
		prefix[i] = (uint8_t)((length & 0x7f) | (i + 1 < PADDED_LENGTH_SIZE ? 0x80 : 0));
}
