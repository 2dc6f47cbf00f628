/* A protobuf reader for requests. A malformed message ends where the damage starts. */
#pragma once

#include "tests/sim/wire.h"

struct bytes {
	const uint8_t *data;
	size_t size;
};

struct field {
	uint32_t number;    /* 0 if absent */
	uint64_t value;     /* of a varint */
	struct bytes bytes; /* of a string or a message */
};

/* These two consume the start of `rest`. */
bool read_varint(struct bytes *rest, uint64_t *ret_value);
bool read_field(struct bytes *rest, struct field *ret_field);
/* The last field with this number. */
struct field find_field(struct bytes message, uint32_t number);

static inline bool bytes_equal(struct bytes bytes, const char *text)
{
	return bytes.size == strlen(text) && (!bytes.size || !memcmp(bytes.data, text, bytes.size));
}
