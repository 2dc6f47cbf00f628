/* Reads what a client sends. A message is measured before it is unpacked: msgpack-c allocates for
 * every element that a header declares, so five bytes could ask it for gigabytes. */
#pragma once

#include "pipeline/base/bytes.h"
#include "proto/control.h"

#define MAX_REQUEST_VALUES 65536

/* Returns the size of the first value, 0 if it is not all there yet, or -1 if it is malformed or
 * past the limits of a request. */
ssize_t measure_request(struct bytes bytes);

/* It points into the value that it was read from. */
struct message {
	enum { MESSAGE_INVALID, MESSAGE_IGNORED, MESSAGE_REQUEST, MESSAGE_CANCEL } type;
	uint64_t id; /* of the request, or the one to cancel */
	const msgpack_object *method;
	const msgpack_object *params; /* a map, or NULL */
	bool has_bad_params;
};

struct message message_parse(const msgpack_object *value);
