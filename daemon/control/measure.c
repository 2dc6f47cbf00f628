#include "daemon/control/measure.h"

/* What follows a value's first byte: a count of `count_size` bytes, and `fixed` more bytes. */
struct layout {
	enum { COUNTS_BYTES, COUNTS_VALUES, COUNTS_PAIRS, RESERVED } counts;
	uint8_t count_size;
	uint8_t fixed;
};

static struct layout layout_of(uint8_t first, uint64_t *count)
{
	static const struct layout from_0xc0[32] = {
		[0x01] = { RESERVED, 0, 0 },
		[0x04] = { COUNTS_BYTES, 1, 0 },
		{ COUNTS_BYTES, 2, 0 },
		{ COUNTS_BYTES, 4, 0 }, /* bin */
		{ COUNTS_BYTES, 1, 1 },
		{ COUNTS_BYTES, 2, 1 },
		{ COUNTS_BYTES, 4, 1 }, /* ext */
		{ .fixed = 4 },
		{ .fixed = 8 }, /* float */
		{ .fixed = 1 },
		{ .fixed = 2 },
		{ .fixed = 4 },
		{ .fixed = 8 }, /* uint */
		{ .fixed = 1 },
		{ .fixed = 2 },
		{ .fixed = 4 },
		{ .fixed = 8 }, /* int */
		{ .fixed = 2 },
		{ .fixed = 3 },
		{ .fixed = 5 },
		{ .fixed = 9 },
		{ .fixed = 17 }, /* fixext */
		{ COUNTS_BYTES, 1, 0 },
		{ COUNTS_BYTES, 2, 0 },
		{ COUNTS_BYTES, 4, 0 }, /* str */
		{ COUNTS_VALUES, 2, 0 },
		{ COUNTS_VALUES, 4, 0 }, /* array */
		{ COUNTS_PAIRS, 2, 0 },
		{ COUNTS_PAIRS, 4, 0 }, /* map */
	};
	*count = 0;
	if (first < 0x80 || first >= 0xe0)
		return (struct layout){ COUNTS_BYTES, 0, 0 };
	if (first >= 0xc0)
		return from_0xc0[first - 0xc0];
	*count = first & (first >= 0xa0 ? 0x1f : 0x0f);
	return (struct layout){ first >= 0xa0   ? COUNTS_BYTES
		                : first >= 0x90 ? COUNTS_VALUES
		                                : COUNTS_PAIRS,
		                0, 0 };
}

ssize_t measure_request(struct bytes bytes)
{
	uint64_t size = 0;
	for (uint64_t declared = 1, seen = 0; seen < declared; seen++) {
		if (size >= bytes_size(bytes))
			return 0;
		uint64_t count;
		struct layout layout = layout_of(bytes.at[size++], &count);
		if (size + layout.count_size > bytes_size(bytes))
			return 0;
		for (size_t i = 0; i < layout.count_size; i++)
			count = count << 8 | bytes.at[size++];
		if (layout.counts == COUNTS_BYTES)
			size += layout.fixed + count;
		else
			declared += layout.counts == COUNTS_PAIRS ? 2 * count : count;
		if (layout.counts == RESERVED || declared > MAX_REQUEST_VALUES ||
		    size > CONTROL_MAX_REQUEST)
			return -1;
	}
	return size <= bytes_size(bytes) ? (ssize_t)size : 0;
}

static bool is_message(const msgpack_object *value, enum control_message_type type, uint32_t size)
{
	return value->type == MSGPACK_OBJECT_ARRAY && value->via.array.size == size &&
	       value->via.array.ptr[0].type == MSGPACK_OBJECT_POSITIVE_INTEGER &&
	       value->via.array.ptr[0].via.u64 == type;
}

static struct message with_params(const msgpack_object *method, const msgpack_object *params)
{
	const msgpack_object_array *array = &params->via.array;
	bool is_sound = params->type == MSGPACK_OBJECT_ARRAY && array->size <= 1 &&
	                (array->size == 0 || array->ptr->type == MSGPACK_OBJECT_MAP);
	return (struct message){ .method = method,
		                 .params = is_sound && array->size ? array->ptr : NULL,
		                 .has_bad_params = !is_sound };
}

struct message message_parse(const msgpack_object *value)
{
	const msgpack_object *parts = value->via.array.ptr;
	struct message message = { .type = MESSAGE_INVALID };
	if (is_message(value, CONTROL_REQUEST, 4) &&
	    parts[1].type == MSGPACK_OBJECT_POSITIVE_INTEGER && parts[1].via.u64 <= UINT32_MAX &&
	    parts[2].type == MSGPACK_OBJECT_STR) {
		message = with_params(&parts[2], &parts[3]);
		message.type = MESSAGE_REQUEST;
		message.id = parts[1].via.u64;
	} else if (is_message(value, CONTROL_NOTIFICATION, 3)) {
		message = with_params(&parts[1], &parts[2]);
		const msgpack_object *id =
			control_get(message.params, "request", MSGPACK_OBJECT_POSITIVE_INTEGER);
		message.type = id && control_string_is(message.method, "cancel") ? MESSAGE_CANCEL
		                                                                 : MESSAGE_IGNORED;
		message.id = id ? id->via.u64 : 0;
	}
	return message;
}
