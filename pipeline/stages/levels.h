/* Frequencies, idle states and GPU memory totals, which both ftrace and packets report. */
#pragma once

#include "pipeline/decode/packet.h"

struct level {
	enum counter_type type;
	uint32_t unit; /* the CPU or GPU */
	uint32_t pid;  /* or 0 */
	uint64_t value;
};

void add_level(struct packet *packet, struct lane *lane, int64_t ts, struct level level);
