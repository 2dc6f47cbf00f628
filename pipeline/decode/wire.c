#include "pipeline/decode/wire.h"

bool wire_read_fields(struct bytes message, struct flat_message *flat)
{
	struct field field;
	while (wire_take(&message, &field)) {
		if (field.number >= FLAT_FIELDS)
			continue;
		flat->value[field.number] = field.value + bytes_size(field.bytes);
		flat->has_bytes &= ~(1U << field.number);
		if (field.type == WIRE_BYTES) {
			flat->data[field.number] = field.bytes.at;
			flat->has_bytes |= 1U << field.number;
		}
	}
	return bytes_size(message) == 0;
}
