/* Fills protobuf-c's structs from its descriptors, in a fraction of the time that its own unpack
 * takes: one pass, no copies of `bytes`, and nothing kept of unknown fields. It knows the types
 * that our trace schemas use, which have no strings, oneofs, required fields or recursion. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "pipeline/base/map.h"

/* Two bytes on the wire can unpack to a hundred. */
#define MAX_UNPACKED_SIZE (64 * MIB)

/* A zeroed struct is ready. */
struct unpacker {
	struct arena messages; /* for the owner to reset */
	struct map plans;      /* by schema */
	struct arena plan_memory;
};

/* The message borrows from the bytes. NULL if they are malformed, or the messages grow too large.
 */
void *unpack_message(struct unpacker *unpacker, const ProtobufCMessageDescriptor *schema,
                     struct bytes bytes);
void unpacker_done(struct unpacker *unpacker);
