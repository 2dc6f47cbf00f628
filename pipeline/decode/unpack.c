#include "pipeline/decode/unpack.h"

#include "pipeline/decode/wire.h"

#define FIRST_ELEMENTS 4

enum reading { BOOL, VARINT32, VARINT64, FIXED32, FIXED64, BYTES, MESSAGE };

static const struct layout {
	uint8_t reading, wire_type;
	uint8_t size; /* in the struct; 0 for a type that no trace schema has */
} layouts[PROTOBUF_C_TYPE_MESSAGE + 1] = {
	[PROTOBUF_C_TYPE_INT32] = { VARINT32, WIRE_VARINT, 4 },
	[PROTOBUF_C_TYPE_UINT32] = { VARINT32, WIRE_VARINT, 4 },
	[PROTOBUF_C_TYPE_BOOL] = { BOOL, WIRE_VARINT, sizeof(protobuf_c_boolean) },
	[PROTOBUF_C_TYPE_INT64] = { VARINT64, WIRE_VARINT, 8 },
	[PROTOBUF_C_TYPE_UINT64] = { VARINT64, WIRE_VARINT, 8 },
	[PROTOBUF_C_TYPE_FLOAT] = { FIXED32, WIRE_FIXED32, 4 },
	[PROTOBUF_C_TYPE_FIXED64] = { FIXED64, WIRE_FIXED64, 8 },
	[PROTOBUF_C_TYPE_DOUBLE] = { FIXED64, WIRE_FIXED64, 8 },
	[PROTOBUF_C_TYPE_BYTES] = { BYTES, WIRE_BYTES, sizeof(ProtobufCBinaryData) },
	[PROTOBUF_C_TYPE_MESSAGE] = { MESSAGE, WIRE_BYTES, sizeof(void *) },
};

/* A descriptor, with each field's step at its number. */
struct plan {
	const ProtobufCMessageDescriptor *schema;
	uint64_t n_steps;
	struct step {
		uint32_t tag; /* 0 if it cannot be read */
		bool is_declared, repeats;
		uint8_t reading, size;
		uint32_t offset, quantifier_offset;
		const struct plan *inner;
	} steps[];
};

struct known_plan {
	int64_t schema;
	const struct plan *plan;
};
MAP_SHAPE(known_plan, 1);

static const struct plan *make_plan(const ProtobufCMessageDescriptor *schema, struct arena *memory)
{
	size_t n_steps = schema->n_fields ? schema->fields[schema->n_fields - 1].id + 1 : 1;
	size_t size = sizeof(struct plan) + n_steps * sizeof(struct step);
	struct plan *plan = memset(arena_alloc(memory, size), 0, size);
	plan->schema = schema;
	plan->n_steps = n_steps;
	plan->steps[0].tag = UINT32_MAX; /* no field has the number 0 */
	for (const ProtobufCFieldDescriptor *field = schema->fields;
	     field < schema->fields + schema->n_fields; field++) {
		struct layout layout = layouts[field->type];
		plan->steps[field->id] = (struct step){
			layout.size ? field->id << 3 | layout.wire_type : 0,
			true,
			field->label == PROTOBUF_C_LABEL_REPEATED,
			layout.reading,
			layout.size,
			field->offset,
			field->quantifier_offset,
			layout.reading == MESSAGE ? make_plan(field->descriptor, memory) : NULL
		};
	}
	return plan;
}

/* The bytes up to `limit` can be read, which lets even the last number be taken in one load. */
static bool read_into(char *message, const struct plan *plan, struct bytes bytes,
                      const uint8_t *limit, struct arena *arena);

ALWAYS_INLINE void *new_message(const struct plan *plan, struct arena *arena)
{
	if (arena->size > MAX_UNPACKED_SIZE)
		return NULL;
	size_t size = plan->schema->sizeof_message;
	ProtobufCMessage *message = memset(arena_alloc(arena, size), 0, size); /* no defaults */
	message->descriptor = plan->schema;
	return message;
}

/* An array's capacity is the power of two that its count implies. NULL if there is no room. */
ALWAYS_INLINE void *add_element(char *message, const struct step *step, struct arena *arena)
{
	size_t *count = (void *)(message + step->quantifier_offset);
	char **array = (void *)(message + step->offset);
	if (*count == 0 || (*count >= FIRST_ELEMENTS && !(*count & (*count - 1)))) {
		size_t room = MAX(*count * 2, FIRST_ELEMENTS) * step->size;
		if (arena->size + room > MAX_UNPACKED_SIZE)
			return NULL;
		char *grown = arena_alloc(arena, room);
		*array = *count ? memcpy(grown, *array, *count * step->size) : grown;
	}
	return *array + (*count)++ * step->size;
}

/* Takes the value that follows the field's tag. */
ALWAYS_INLINE bool read_value(char *message, const struct step *step, struct bytes *run,
                              struct arena *arena)
{
	void *place = message + step->offset;
	if (step->repeats && !(place = add_element(message, step, arena)))
		return false;
	if (!step->repeats && step->reading != MESSAGE)
		*(protobuf_c_boolean *)(void *)(message + step->quantifier_offset) = true;
	uint64_t value;
	struct bytes bytes;
	if (step->reading <= VARINT64) {
		if (!bytes_take_varint(run, &value))
			return false;
		if (step->reading == VARINT64)
			*(uint64_t *)place = value;
		else
			*(uint32_t *)place = step->reading == BOOL ? value != 0 : (uint32_t)value;
		return true;
	}
	if (step->reading <= FIXED64)
		return step->reading == FIXED64 ? bytes_take_copy(run, place, 8)
		                                : bytes_take_copy(run, place, 4);
	if (!bytes_take_sized(run, &bytes))
		return false;
	if (step->reading == BYTES) {
		*(ProtobufCBinaryData *)place =
			(ProtobufCBinaryData){ bytes_size(bytes), (uint8_t *)bytes.at };
		return true;
	}
	void **inner = place;
	/* A message that is sent twice is merged. */
	if (step->repeats || !*inner)
		*inner = new_message(step->inner, arena);
	return *inner && read_into(*inner, step->inner, bytes, run->end, arena);
}

/* A field that the schema lacks, or numbers that are packed. Returns where it ends, or NULL. */
static const uint8_t *read_other(char *message, const struct plan *plan, struct bytes run,
                                 struct arena *arena)
{
	struct field field;
	if (!wire_take(&run, &field))
		return NULL;
	if (field.number >= plan->n_steps || !plan->steps[field.number].is_declared)
		return run.at;
	const struct step *step = &plan->steps[field.number];
	if (!step->repeats || field.type != WIRE_BYTES || step->tag != field.number << 3)
		return NULL;
	while (bytes_size(field.bytes) > 0)
		if (!read_value(message, step, &field.bytes, arena))
			return NULL;
	return run.at;
}

static bool read_into(char *message, const struct plan *plan, struct bytes bytes,
                      const uint8_t *limit, struct arena *arena)
{
	struct bytes run = { bytes.at, limit };
	while (run.at < bytes.end) {
		const uint8_t *start = run.at;
		uint64_t tag;
		if (!wire_take_tag(&run, &tag))
			return false;
		if (likely(tag >> 3 < plan->n_steps && plan->steps[tag >> 3].tag == tag)) {
			if (!read_value(message, &plan->steps[tag >> 3], &run, arena))
				return false;
		} else if (!(run.at = read_other(message, plan, (struct bytes){ start, limit },
		                                 arena))) {
			return false;
		}
	}
	return run.at == bytes.end;
}

void *unpack_message(struct unpacker *unpacker, const ProtobufCMessageDescriptor *schema,
                     struct bytes bytes)
{
	unpacker->plans.shape = &known_plan_shape;
	const struct known_plan *known = map_find(&unpacker->plans, KEY((intptr_t)schema));
	if (unlikely(!known))
		known = map_put(&unpacker->plans,
		                &(struct known_plan){ (intptr_t)schema,
		                                      make_plan(schema, &unpacker->plan_memory) });
	void *message = new_message(known->plan, &unpacker->messages);
	return message && read_into(message, known->plan, bytes, bytes.end, &unpacker->messages)
	               ? message
	               : NULL;
}

void unpacker_done(struct unpacker *unpacker)
{
	arena_done(&unpacker->messages);
	map_done(&unpacker->plans);
	arena_done(&unpacker->plan_memory);
}
