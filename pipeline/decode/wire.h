/* Protobuf's wire format, for the messages that are too hot or too open-ended for protobuf-c. */
#pragma once

#include "pipeline/base/bytes.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

struct field {
	uint32_t number;
	enum wire_type type;
	uint64_t value;     /* 0 for WIRE_BYTES */
	struct bytes bytes; /* empty for the other types */
};

/* `wide` suits numbers whose sizes are unpredictable. */
ALWAYS_INLINE bool wire_take_as(struct bytes *message, struct field *field, bool wide)
{
	struct bytes rest = *message;
	uint64_t tag;
	if (!bytes_take_varint(&rest, &tag) || unlikely(tag < 8 || tag > UINT32_MAX))
		return false;
	field->number = (uint32_t)(tag >> 3);
	field->type = (enum wire_type)(tag & 7);
	field->value = 0;
	field->bytes = (struct bytes){ rest.at, rest.at };
	bool whole = false;
	if (field->type == WIRE_VARINT) {
		whole = wide ? bytes_take_wide_varint(&rest, &field->value)
		             : bytes_take_varint(&rest, &field->value);
	} else if (field->type == WIRE_BYTES) {
		whole = bytes_take_sized(&rest, &field->bytes);
	} else if (field->type == WIRE_FIXED64) {
		uint64_t value = 0;
		whole = bytes_take_copy(&rest, &value, sizeof(value));
		field->value = value;
	} else if (field->type == WIRE_FIXED32) {
		uint32_t value = 0;
		whole = bytes_take_copy(&rest, &value, sizeof(value));
		field->value = value;
	}
	if (likely(whole))
		*message = rest;
	return whole;
}

/* Takes the next field. On false, the message is malformed if any of it is left. */
ALWAYS_INLINE bool wire_take(struct bytes *message, struct field *field)
{
	return wire_take_as(message, field, false);
}

/* Likewise for a message in a larger run of bytes that ends at `limit`, which lets even its last
 * number be read in one load. A field that overruns the message leaves `at` past `end`. */
ALWAYS_INLINE bool wire_take_within(struct bytes *message, const uint8_t *limit,
                                    struct field *field)
{
	struct bytes rest = { message->at, limit };
	bool taken = message->at < message->end && wire_take_as(&rest, field, true);
	message->at = rest.at;
	return taken;
}

/* A message whose fields are numbered below 8 and do not repeat, such as an ftrace event's. */
#define FLAT_FIELDS 8
struct flat_message {
	uint64_t value[FLAT_FIELDS];     /* 0 if absent */
	struct bytes bytes[FLAT_FIELDS]; /* set only where has_bytes has the field's bit */
	unsigned has_bytes;
};

ALWAYS_INLINE bool wire_read_flat(struct bytes message, const uint8_t *limit,
                                  struct flat_message *flat)
{
	memset(flat->value, 0, sizeof(flat->value));
	flat->has_bytes = 0;
	struct field field;
	while (wire_take_within(&message, limit, &field)) {
		if (field.number >= FLAT_FIELDS)
			continue;
		flat->value[field.number] = field.value;
		if (field.type == WIRE_BYTES) {
			flat->bytes[field.number] = field.bytes;
			flat->has_bytes |= 1U << field.number;
		}
	}
	return message.at == message.end;
}

static inline bool flat_has_bytes(const struct flat_message *flat, unsigned number)
{
	return flat->has_bytes >> number & 1;
}

static inline struct bytes flat_bytes(const struct flat_message *flat, unsigned number)
{
	return flat_has_bytes(flat, number) ? flat->bytes[number] : bytes_of("", 0);
}
