#include "tests/sim/reader.h"

bool read_varint(struct bytes *rest, uint64_t *ret_value)
{
	uint64_t value = 0;
	for (int shift = 0; shift < 64 && rest->size; shift += 7) {
		uint8_t byte = *rest->data++;
		rest->size--;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			*ret_value = value;
			return true;
		}
	}
	return false;
}

bool read_field(struct bytes *rest, struct field *ret_field)
{
	uint64_t tag, size;
	if (!read_varint(rest, &tag))
		return false;
	*ret_field = (struct field){ .number = (uint32_t)(tag >> 3) };
	switch (tag & 7) {
	case WIRE_VARINT:
		return read_varint(rest, &ret_field->value);
	case WIRE_FIXED64:
		size = sizeof(uint64_t);
		break;
	case WIRE_FIXED32:
		size = sizeof(uint32_t);
		break;
	case WIRE_BYTES:
		if (!read_varint(rest, &size))
			return false;
		break;
	default:
		return false;
	}
	if (size > rest->size)
		return false;
	ret_field->bytes = (struct bytes){ rest->data, size };
	*rest = (struct bytes){ rest->data + size, rest->size - size };
	return true;
}

struct field find_field(struct bytes message, uint32_t number)
{
	struct field found = { 0 };
	for (struct field field; read_field(&message, &field);)
		if (field.number == number)
			found = field;
	return found;
}
