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

ALWAYS_INLINE bool wire_take_tag(struct bytes *message, uint64_t *tag)
{
	const uint8_t *at = message->at;
	if (likely(at < message->end && at[0] < 0x80)) {
		*tag = *message->at++;
		return true;
	}
	if (unlikely(bytes_size(*message) < 2 || at[1] >= 0x80))
		return bytes_take_varint_slowly(message, tag);
	*tag = at[0] - 0x80U + at[1] * 0x80U;
	message->at += 2;
	return true;
}

/* Takes the next field. On false, the message is malformed if any of it is left. */
ALWAYS_INLINE bool wire_take(struct bytes *message, struct field *field)
{
	struct bytes rest = *message;
	uint64_t tag;
	if (!wire_take_tag(&rest, &tag) || unlikely(tag < 8 || tag > UINT32_MAX))
		return false;
	field->number = (uint32_t)(tag >> 3);
	field->type = (enum wire_type)(tag & 7);
	field->value = 0;
	field->bytes = (struct bytes){ rest.at, rest.at };
	bool whole = false;
	if (field->type == WIRE_VARINT) {
		whole = bytes_take_varint(&rest, &field->value);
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

/* Much quicker than wire_take(), for a field numbered below 16 that repeats as short strings. Takes
 * nothing unless one of those comes next. */
ALWAYS_INLINE bool wire_take_short(struct bytes *message, unsigned number, struct bytes *taken)
{
	const uint8_t *at = message->at;
	ptrdiff_t room = message->end - at - 2;
	if (unlikely(room < 0 || at[0] != (number << 3 | WIRE_BYTES) || at[1] >= 0x80 ||
	             at[1] > room))
		return false;
	*taken = (struct bytes){ at + 2, at + 2 + at[1] };
	message->at = taken->end;
	return true;
}

/* A message whose fields are numbered below 8 and do not repeat, such as an ftrace event's. */
#define FLAT_FIELDS 8
struct flat_message {
	uint64_t value[FLAT_FIELDS];      /* a number or a string's size; 0 if absent */
	const uint8_t *data[FLAT_FIELDS]; /* set only where has_bytes has the field's bit */
	unsigned has_bytes;
};

/* Adds the fields to those that `flat` has. Returns false if the message is malformed. */
bool wire_read_fields(struct bytes message, struct flat_message *flat);

/* Takes a field numbered below 16 if it comes next. Its form is 's' for a string, whose size is
 * given as its value, or else how long the number usually is: 'b' for a byte, 'i' up to 28 bits, or
 * 'n'. The run of bytes may go on past the field's message. */
ALWAYS_INLINE bool wire_take_expected(struct bytes *run, const uint8_t *message_end,
                                      unsigned number, char form, uint64_t *value)
{
	enum wire_type type = form == 's' ? WIRE_BYTES : WIRE_VARINT;
	if (unlikely(run->at >= message_end || *run->at != (number << 3 | type)))
		return false;
	struct bytes rest = { run->at + 1, run->end };
	struct bytes string;
	bool whole = form == 'n'   ? bytes_take_wide_varint(&rest, value)
	             : form == 'i' ? bytes_take_short_varint(&rest, value)
	                           : bytes_take_varint(&rest, value);
	whole = whole && (form != 's' || bytes_take(&rest, *value, &string));
	if (likely(whole))
		run->at = rest.at;
	return whole;
}

/* Writers put fields in order, so this first expects them in the forms that `layout` lists, from
 * field 1 on. With a literal layout that compiles to straight-line code. The bytes up to `limit`
 * can be read, which lets even the last number be taken in one load. */
ALWAYS_INLINE bool wire_read_flat(struct bytes message, const uint8_t *limit, const char *layout,
                                  struct flat_message *flat)
{
	struct bytes run = { message.at, limit };
	memset(flat->value, 0, sizeof(flat->value));
	flat->has_bytes = 0;
#pragma GCC unroll 8
	for (unsigned number = 1; number <= __builtin_strlen(layout); number++) {
		char form = layout[number - 1];
		if (wire_take_expected(&run, message.end, number, form, &flat->value[number]) &&
		    form == 's') {
			flat->data[number] = run.at - flat->value[number];
			flat->has_bytes |= 1U << number;
		}
	}
	return likely(run.at == message.end) ||
	       (run.at < message.end &&
	        wire_read_fields((struct bytes){ run.at, message.end }, flat));
}

static inline bool flat_has_bytes(const struct flat_message *flat, unsigned number)
{
	return flat->has_bytes >> number & 1;
}

static inline struct bytes flat_bytes(const struct flat_message *flat, unsigned number)
{
	return flat_has_bytes(flat, number)
	               ? (struct bytes){ flat->data[number],
		                         flat->data[number] + flat->value[number] }
	               : bytes_of("", 0);
}
