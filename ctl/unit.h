/* Quantities as people read them: 16.7 ms, 1.50 GiB, 2025-03-01 14:02:11. */
#pragma once

#include <msgpack.h>

#include "pipeline/base/memory.h"

enum unit { UNIT_NONE, UNIT_NS, UNIT_BYTES, UNIT_UNIX_NS, UNIT_PERCENT };

/* UNIT_NONE for nil, and for a unit that only a newer daemon knows. */
enum unit unit_from_wire(const msgpack_object *name);

void unit_append(struct buffer *out, enum unit unit, const msgpack_object *number);
/* Likewise, but with no more digits than people read. */
void unit_append_rounded(struct buffer *out, enum unit unit, const msgpack_object *number);
void unit_append_bytes(struct buffer *out, double bytes);
