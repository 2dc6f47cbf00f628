/* The mutator of the targets that read protobuf. Most blind changes to a nested message spoil the
 * lengths around it, so this changes one field at any depth, and writes those lengths again. */
#include "pipeline/base/hash.h"
#include "pipeline/base/shape.h"
#include "pipeline/decode/wire.h"
#include "tests/fuzz/fuzz.h"

#define MAX_DEPTH 8
#define GROWTH 32

static uint64_t pick(uint64_t *random, uint64_t count)
{
	return (*random = hash_mix(*random, 1)) % count;
}

/* 0 unless the bytes are a message. */
static size_t count_fields(struct bytes message)
{
	size_t count = 0;
	for (struct field field; bytes_size(message) && wire_take(&message, &field);)
		count++;
	return bytes_size(message) ? 0 : count;
}

static struct bytes nth_field(struct bytes message, size_t nth)
{
	const uint8_t *start = message.at;
	struct field field;
	while (wire_take(&message, &field) && nth-- > 0)
		start = message.at;
	return (struct bytes){ start, message.at };
}

static uint64_t other_number(uint64_t *random, uint64_t number)
{
	static const uint64_t edges[] = { 0, INT32_MAX, UINT32_MAX, INT64_MAX, (uint64_t)NULL_INT };
	uint64_t nudge = pick(random, 5) - 2;
	switch (pick(random, 4)) {
	case 0:
		return edges[pick(random, ARRAY_SIZE(edges))] + nudge;
	case 1:
		return ((uint64_t)1 << pick(random, 64)) + nudge;
	case 2:
		return pick(random, 16);
	default:
		return number + (nudge << pick(random, 24));
	}
}

static void put_blindly_changed(struct buffer *out, struct bytes bytes)
{
	uint8_t *room = buffer_reserve(out, bytes_size(bytes) + GROWTH);
	memcpy(room, bytes.at, bytes_size(bytes));
	out->size += LLVMFuzzerMutate(room, bytes_size(bytes), bytes_size(bytes) + GROWTH);
}

static void put_changed(struct buffer *out, struct bytes message, uint64_t *random, int depth);

static void put_changed_value(struct buffer *out, struct bytes field, uint64_t *random, int depth)
{
	uint64_t tag = 0;
	uint64_t number;
	struct bytes body;
	bytes_take_varint(&field, &tag);
	buffer_put_varint(out, tag);
	if ((tag & 7) == WIRE_VARINT && bytes_take_varint(&field, &number)) {
		buffer_put_varint(out, other_number(random, number));
	} else if ((tag & 7) == WIRE_BYTES && bytes_take_sized(&field, &body)) {
		struct buffer changed = { 0 };
		put_changed(&changed, body, random, depth + 1);
		buffer_put_sized(out, buffer_bytes(&changed));
		buffer_done(&changed);
	} else {
		number = other_number(random, 0);
		buffer_append(out, &number, MIN(bytes_size(field), sizeof(number)));
	}
}

static void put_changed(struct buffer *out, struct bytes message, uint64_t *random, int depth)
{
	size_t count = depth < MAX_DEPTH ? count_fields(message) : 0;
	if (count == 0 || pick(random, 10) == 0) {
		put_blindly_changed(out, message);
		return;
	}
	struct bytes field = nth_field(message, pick(random, count));
	struct bytes other = nth_field(message, pick(random, count));
	buffer_append(out, message.at, (size_t)(field.at - message.at));
	switch (pick(random, 10)) {
	case 0: /* drop it */
		break;
	case 1: /* add a field */
		buffer_put_varint(out, (pick(random, 2) ? pick(random, 20) : pick(random, 128))
		                               << 3);
		buffer_put_varint(out, other_number(random, 0));
		field.end = field.at;
		break;
	case 2: /* repeat one */
		buffer_append(out, other.at, bytes_size(other));
		field.end = field.at;
		break;
	default:
		put_changed_value(out, field, random, depth);
	}
	buffer_append(out, field.end, (size_t)(message.end - field.end));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	uint64_t random = seed;
	struct buffer out = { 0 };
	put_changed(&out, bytes_of(data, size), &random, 0);
	size = MIN(out.size, max_size);
	memcpy(data, buffer_bytes(&out).at, size);
	buffer_done(&out);
	return size;
}
