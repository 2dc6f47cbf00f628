/* Numbers as exact text, many times faster than printf. */
#pragma once

#include <msgpack.h>
#include <stdbool.h>

#include "pipeline/base/memory.h"

bool number_is(const msgpack_object *cell);
double number_value(const msgpack_object *number);

/* A double takes the shortest form that reads back the same and cannot pass for an integer:
 * 0.1, 5.0, 1e+20, Inf, -Inf, NaN. */
void number_append(struct buffer *out, const msgpack_object *cell);
