/* Between our runs of bytes, and strings and protobuf-c's messages. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "pipeline/base/text.h"

/* Gives it without its line feed. */
static inline bool bytes_take_line(struct bytes *lines, struct bytes *line)
{
	const uint8_t *end = memchr(lines->at, '\n', bytes_size(*lines));
	if (!end)
		return false;
	*line = (struct bytes){ lines->at, end };
	lines->at = end + 1;
	return true;
}

static inline ProtobufCBinaryData binary_of(struct bytes bytes)
{
	return (ProtobufCBinaryData){ bytes_size(bytes), (uint8_t *)bytes.at };
}

static inline struct bytes binary_bytes(ProtobufCBinaryData binary)
{
	return bytes_of(binary.data, binary.len);
}

/* A copy with a terminator, which lasts as long as the pool. */
static inline char *pool_string(struct pool *pool, struct bytes bytes)
{
	struct buffer copy = { 0 };
	buffer_append(&copy, bytes.at, bytes_size(bytes));
	buffer_append(&copy, "", 1);
	const struct text *text = pool_add(pool, buffer_bytes(&copy));
	buffer_done(&copy);
	return (char *)text->data;
}

static inline void buffer_put_message(struct buffer *buffer, const ProtobufCMessage *message)
{
	uint8_t *room = buffer_reserve(buffer, protobuf_c_message_get_packed_size(message) + 1);
	buffer->size += protobuf_c_message_pack(message, room);
}
