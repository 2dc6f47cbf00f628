/* The two kinds of thing that pipeline/stages/ registers, each by protobuf field number. */
#pragma once

#include "pipeline/decode/packet.h"

enum stage_timing {
	TIMED_STAGE,   /* needs packet->ts, so waits until the packet's clock is linked */
	UNTIMED_STAGE, /* takes effect on arrival */
	SERVICE_STAGE, /* likewise, and whatever the sequence's state; the timestamp is left raw */
};

/* Reads one field of TracePacket. */
struct stage {
	enum stage_timing timing;
	const ProtobufCMessageDescriptor *schema;
	void (*read)(struct packet *packet, const void *message);
	/* Instead of the two above. Returns false, having done nothing, to wait for a snapshot. */
	bool (*read_wire)(struct packet *packet, struct bytes payload);
};

/* Reads one field of InternedData, whose entries all start with their iid. */
struct interner {
	const ProtobufCMessageDescriptor *schema;
	/* Fills in the parts and the number. Texts may go in `pool`. */
	void (*compile)(struct packet *packet, const void *entry, struct name *name,
	                struct pool *pool);
};

const struct stage *stage_for_field(uint32_t field);
const struct interner *interner_for_field(uint32_t field);
