/* Frequencies, idle states and GPU memory totals, which both ftrace and packets report. */
#pragma once

#include "pipeline/decode/packet.h"

struct level {
	enum counter_type type;
	uint32_t unit; /* the CPU or GPU */
	uint32_t pid;  /* or 0 */
	uint64_t value;
};

static inline bool is_of_gpu(enum counter_type type)
{
	return type == COUNTER_GPU_FREQUENCY || type == COUNTER_GPU_MEMORY;
}

/* Returns false, having recorded the loss, if there can be no such CPU or GPU. */
bool mention_unit(struct packet *packet, enum counter_type type, uint32_t unit);

ALWAYS_INLINE void add_level(struct packet *packet, struct lane *lane, int64_t ts,
                             struct level level)
{
	bool is_known = !is_of_gpu(level.type) && level.unit < MAX_SOURCES &&
	                packet->machine->cpus[level.unit].seen;
	if (!is_known && !mention_unit(packet, level.type, level.unit))
		return;
	struct counter_fact *fact = LANE_ADD(lane, counter_fact, ts);
	fact->pid = level.pid ? (int64_t)level.pid : NULL_INT;
	fact->type = level.type;
	fact->unit = level.unit;
	fact->value = (int64_t)level.value;
}
