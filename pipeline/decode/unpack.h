/* Fills protobuf-c's structs from its descriptors, in a third of the time that its own unpack
 * takes: one pass, no copies of `bytes`, and nothing kept of unknown fields. It knows the types
 * that our trace schemas use, which have no strings, oneofs, required fields or recursion. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "pipeline/base/arena.h"
#include "pipeline/base/bytes.h"

/* Two bytes on the wire can unpack to a hundred. */
#define MAX_UNPACKED_SIZE (64 * MIB)

/* The message borrows from the bytes. NULL if they are malformed, or the arena grows too large. */
void *unpack_message(const ProtobufCMessageDescriptor *schema, struct bytes bytes,
                     struct arena *arena);
