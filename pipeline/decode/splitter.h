/* Finds where one trace ends and the next begins, in files joined with cat. A trace has no header,
 * but the service opens each with clock snapshots and then says things that it says only once. So
 * snapshots are held back until the next packet shows which trace they belong to. */
#pragma once

#include "pipeline/decode/envelope.h"

/* Zero it and set the callbacks. */
struct splitter {
	void (*on_packet)(void *context, const struct envelope *packet);
	void (*on_next_trace)(void *context, int64_t offset);
	void *context;

	struct buffer held; /* | offset, varint | packet, sized | ... */
	struct trace_signs {
		bool has_packets;
		bool has_data; /* anything after the opening packets */
		bool has_config;
		bool has_system_info;
		uint64_t uuid_hash;
		uint64_t first_packet_hash;
	} signs;
};

void splitter_add(struct splitter *splitter, const struct envelope *packet);
/* Passes on what is held, at the end of the input. */
void splitter_release(struct splitter *splitter);
void splitter_done(struct splitter *splitter);
