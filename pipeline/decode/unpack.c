#include "pipeline/decode/unpack.h"

#include "pipeline/decode/wire.h"

#define FIRST_ELEMENTS 4

static const struct layout {
	uint8_t wire_type;
	uint8_t size; /* in the struct; 0 for a type that no trace schema has */
} layouts[PROTOBUF_C_TYPE_MESSAGE + 1] = {
	[PROTOBUF_C_TYPE_INT32] = { WIRE_VARINT, 4 },
	[PROTOBUF_C_TYPE_UINT32] = { WIRE_VARINT, 4 },
	[PROTOBUF_C_TYPE_BOOL] = { WIRE_VARINT, sizeof(protobuf_c_boolean) },
	[PROTOBUF_C_TYPE_INT64] = { WIRE_VARINT, 8 },
	[PROTOBUF_C_TYPE_UINT64] = { WIRE_VARINT, 8 },
	[PROTOBUF_C_TYPE_FLOAT] = { WIRE_FIXED32, 4 },
	[PROTOBUF_C_TYPE_FIXED64] = { WIRE_FIXED64, 8 },
	[PROTOBUF_C_TYPE_DOUBLE] = { WIRE_FIXED64, 8 },
	[PROTOBUF_C_TYPE_BYTES] = { WIRE_BYTES, sizeof(ProtobufCBinaryData) },
	[PROTOBUF_C_TYPE_MESSAGE] = { WIRE_BYTES, sizeof(void *) },
};

/* The bytes up to `limit` can be read, which lets even the last number be taken in one load. */
static bool read_into(ProtobufCMessage *message, struct bytes bytes, const uint8_t *limit,
                      struct arena *arena);

ALWAYS_INLINE ProtobufCMessage *new_message(const ProtobufCMessageDescriptor *schema,
                                            struct arena *arena)
{
	if (arena->size > MAX_UNPACKED_SIZE)
		return NULL;
	ProtobufCMessage *message = arena_alloc(arena, schema->sizeof_message);
	memset(message, 0, schema->sizeof_message); /* no field has a default */
	message->descriptor = schema;
	return message;
}

/* An array's capacity is the power of two that its count implies. NULL if there is no room. */
ALWAYS_INLINE void *add_element(char *message, const ProtobufCFieldDescriptor *declared,
                                struct arena *arena)
{
	size_t size = layouts[declared->type].size;
	size_t *count = (void *)(message + declared->quantifier_offset);
	char **array = (void *)(message + declared->offset);
	if (*count == 0 || (*count >= FIRST_ELEMENTS && !(*count & (*count - 1)))) {
		size_t room = MAX(*count * 2, FIRST_ELEMENTS) * size;
		if (arena->size + room > MAX_UNPACKED_SIZE)
			return NULL;
		char *grown = arena_alloc(arena, room);
		*array = *count ? memcpy(grown, *array, *count * size) : grown;
	}
	return *array + (*count)++ * size;
}

ALWAYS_INLINE void store_number(void *place, ProtobufCType type, uint64_t value)
{
	if (layouts[type].size == 8)
		memcpy(place, &value, 8);
	else
		memcpy(place,
		       &(uint32_t){ type == PROTOBUF_C_TYPE_BOOL ? value != 0 : (uint32_t)value },
		       4);
}

static bool read_packed(char *message, const ProtobufCFieldDescriptor *declared,
                        struct bytes packed, struct arena *arena)
{
	for (uint64_t value; bytes_take_varint(&packed, &value);) {
		void *place = add_element(message, declared, arena);
		if (!place)
			return false;
		store_number(place, declared->type, value);
	}
	return bytes_size(packed) == 0;
}

ALWAYS_INLINE bool read_field(char *message, const ProtobufCFieldDescriptor *declared,
                              const struct field *field, const uint8_t *limit, struct arena *arena)
{
	struct layout layout = layouts[declared->type];
	bool repeats = declared->label == PROTOBUF_C_LABEL_REPEATED;
	if (unlikely(field->type != layout.wire_type || layout.size == 0))
		return repeats && field->type == WIRE_BYTES && layout.wire_type == WIRE_VARINT &&
		       layout.size && read_packed(message, declared, field->bytes, arena);
	void *place = repeats ? add_element(message, declared, arena) : message + declared->offset;
	if (unlikely(!place))
		return false;
	if (declared->type == PROTOBUF_C_TYPE_MESSAGE) {
		ProtobufCMessage **inner = place;
		/* A message that is sent twice is merged. */
		if (repeats || !*inner)
			*inner = new_message(declared->descriptor, arena);
		return *inner && read_into(*inner, field->bytes, limit, arena);
	}
	if (!repeats)
		*(protobuf_c_boolean *)(void *)(message + declared->quantifier_offset) = true;
	if (field->type == WIRE_BYTES)
		*(ProtobufCBinaryData *)place = (ProtobufCBinaryData){ bytes_size(field->bytes),
			                                               (uint8_t *)field->bytes.at };
	else
		store_number(place, declared->type, field->value);
	return true;
}

/* Most schemas number their fields from 1 with few gaps, so this seldom has to look twice. */
ALWAYS_INLINE const ProtobufCFieldDescriptor *find_field(const ProtobufCFieldDescriptor *first,
                                                         size_t count, uint32_t number)
{
	size_t end = MIN(count, number);
	while (likely(end > 0) && unlikely(first[end - 1].id > number))
		end--;
	return end > 0 && first[end - 1].id == number ? &first[end - 1] : NULL;
}

static bool read_into(ProtobufCMessage *message, struct bytes bytes, const uint8_t *limit,
                      struct arena *arena)
{
	const ProtobufCFieldDescriptor *first = message->descriptor->fields;
	size_t count = message->descriptor->n_fields;
	struct bytes run = { bytes.at, limit };
	struct field field;
	while (run.at < bytes.end) {
		if (unlikely(!wire_take(&run, &field) || run.at > bytes.end))
			return false;
		const ProtobufCFieldDescriptor *declared = find_field(first, count, field.number);
		if (declared && !read_field((char *)message, declared, &field, limit, arena))
			return false;
	}
	return true;
}

void *unpack_message(const ProtobufCMessageDescriptor *schema, struct bytes bytes,
                     struct arena *arena)
{
	ProtobufCMessage *message = new_message(schema, arena);
	return message && read_into(message, bytes, bytes.end, arena) ? message : NULL;
}
