/* A TracePacket's own fields. Its payloads stay undecoded, so that those without a stage are free.
 */
#pragma once

#include "pipeline/decode/wire.h"

#define MAX_PACKET_SIZE (32 * MIB)
#define MAX_PAYLOADS 16

enum packet_field {
	PACKET_FTRACE_EVENTS = 1,
	PACKET_PROCESS_TREE = 2,
	PACKET_CLOCK_SNAPSHOT = 6,
	PACKET_SYS_STATS = 7,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_TRACE_CONFIG = 33,
	PACKET_FTRACE_STATS = 34,
	PACKET_TRACE_STATS = 35,
	PACKET_SYNC_MARKER = 36,
	PACKET_STATE_CLEARED = 41,
	PACKET_PREVIOUS_DROPPED = 42,
	PACKET_PROCESS_DESCRIPTOR = 43,
	PACKET_THREAD_DESCRIPTOR = 44,
	PACKET_SYSTEM_INFO = 45,
	PACKET_DEFLATE_PACKETS = 50,
	PACKET_GPU_COUNTER = 52,
	PACKET_RENDER_STAGE = 53,
	PACKET_GRAPHICS_FRAME = 57,
	PACKET_CLOCK_ID = 58,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK_DESCRIPTOR = 60,
	PACKET_VULKAN_MEMORY = 62,
	PACKET_GPU_LOG = 63,
	PACKET_VULKAN_API = 65,
	PACKET_CPU_INFO = 67,
	PACKET_SERVICE_EVENT = 69,
	PACKET_GPU_MEMORY_TOTAL = 71,
	PACKET_FRAME_TIMELINE = 76,
	PACKET_TRUSTED_PID = 79,
	PACKET_TRACE_UUID = 89,
	PACKET_MACHINE_ID = 98,
	PACKET_REMOTE_CLOCK_SYNC = 107,
	PACKET_GPU_INFO = 128,
	PACKET_GPU_FREQUENCY = 129,
	PACKET_ZSTD_PACKETS = 133,
	PACKET_FIELD_LIMIT,
};

struct payload {
	uint32_t field;
	struct bytes bytes;
};

struct envelope {
	struct bytes bytes; /* the whole packet */
	int64_t offset;     /* of its record in the input, or of the compressed one that held it */
	uint64_t timestamp;
	uint32_t clock_id;
	uint32_t sequence_id;
	uint32_t trusted_pid;
	uint32_t machine_id;
	uint32_t previous_dropped;
	bool has_timestamp;
	bool has_sequence_id;
	bool clears_state;
	bool needs_state;
	size_t n_payloads;
	struct payload payloads[MAX_PAYLOADS];
};

bool envelope_parse(struct envelope *envelope, struct bytes packet, int64_t offset);

static inline const struct bytes *envelope_find(const struct envelope *envelope, uint32_t field)
{
	for (size_t i = 0; i < envelope->n_payloads; i++)
		if (envelope->payloads[i].field == field)
			return &envelope->payloads[i].bytes;
	return NULL;
}
