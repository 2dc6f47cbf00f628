/* Protobuf's text format, which protobuf-c cannot read, to its wire format. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "pipeline/base/bytes.h"
#include "pipeline/base/error.h"

/* Appends to `wire`. The type must not be recursive: its depth is the limit on nesting. */
int text_format_parse(const ProtobufCMessageDescriptor *type, struct bytes text,
                      struct buffer *wire, struct error *error);
