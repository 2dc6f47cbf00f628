/* Finds where a MessagePack value ends without unpacking it. msgpack-c allocates for every element
 * that a header declares, so five bytes could ask it for gigabytes. */
#pragma once

#include "pipeline/base/bytes.h"

#define MAX_REQUEST_VALUES 65536

/* Returns the size of the first value, 0 if it is not all there yet, or -1 if it is malformed or
 * past the limits of a request. */
ssize_t measure_request(struct bytes bytes);
