/* What the phone can record, and the part of it that one recording wants. */
#pragma once

#include "tests/sim/base.h"

enum data_source {
	DATA_FTRACE,
	DATA_PROCESS_STATS,
	DATA_SYSTEM_INFO,
	DATA_RENDER_STAGES, /* with the submits, as in Mesa. This one and the rest are graphics */
	DATA_GPU_COUNTERS,
	DATA_GPU_LOG,
	DATA_GPU_MEMORY,
	DATA_VULKAN_MEMORY,
	DATA_BUFFER_EVENTS,
	DATA_FRAME_TIMELINE,
	DATA_SOURCE_COUNT,
	DATA_OF_SERVICE = DATA_SOURCE_COUNT, /* always recorded */
};

enum { FTRACE_EVENT_LIMIT = 512, GPU_COUNTER_LIMIT = 64 };

struct selection {
	bool sources[DATA_SOURCE_COUNT];
	bool events[FTRACE_EVENT_LIMIT];  /* by field number in FtraceEvent */
	bool counters[GPU_COUNTER_LIMIT]; /* by id */
	/* The TraceConfig that asked for this. Borrowed. */
	const uint8_t *config;
	size_t config_size;
};

/* As the producers register them. */
extern const char *const data_source_names[DATA_SOURCE_COUNT];

/* Without a selection, everything is recorded. */
static inline bool selects_source(const struct selection *selection, enum data_source source)
{
	return !selection || source == DATA_OF_SERVICE || selection->sources[source];
}

static inline bool selects_event(const struct selection *selection, uint32_t field)
{
	return !selection || selection->events[field];
}

static inline bool selects_counter(const struct selection *selection, size_t id)
{
	return !selection || selection->counters[id];
}
