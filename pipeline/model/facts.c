#include "pipeline/model/facts.h"

SHAPE_DEFINE(fact, FACT_COLUMNS, 0);
SHAPE_DEFINE(mention, MENTION_COLUMNS, 0);
SHAPE_DEFINE(process_fact, PROCESS_FACT_COLUMNS, 0);
SHAPE_DEFINE(identity_fact, IDENTITY_FACT_COLUMNS, 0);
SHAPE_DEFINE(switch_fact, SWITCH_FACT_COLUMNS, 0);
SHAPE_DEFINE(waking_fact, WAKING_FACT_COLUMNS, 0);
SHAPE_DEFINE(ftrace_fact, FTRACE_FACT_COLUMNS, 0);
SHAPE_DEFINE(counter_fact, COUNTER_FACT_COLUMNS, 0);
SHAPE_DEFINE(gpu_sample_fact, GPU_SAMPLE_FACT_COLUMNS, 0);
SHAPE_DEFINE(render_stage_fact, RENDER_STAGE_FACT_COLUMNS, 0);
SHAPE_DEFINE(submit_fact, SUBMIT_FACT_COLUMNS, 0);
SHAPE_DEFINE(object_name_fact, OBJECT_NAME_FACT_COLUMNS, 0);
SHAPE_DEFINE(gpu_log_fact, GPU_LOG_FACT_COLUMNS, 0);
SHAPE_DEFINE(buffer_event_fact, BUFFER_EVENT_FACT_COLUMNS, 0);
SHAPE_DEFINE(timeline_fact, TIMELINE_FACT_COLUMNS, 0);
SHAPE_DEFINE(vulkan_memory_fact, VULKAN_MEMORY_FACT_COLUMNS, 0);
SHAPE_DEFINE(clock_fact, CLOCK_FACT_COLUMNS, 0);
SHAPE_DEFINE(loss_fact, LOSS_FACT_COLUMNS, 0);

/* Freeing a device or ending a process changes every Vulkan total at once. */
#define ONE_ROW_PER_VULKAN_TOTAL 8

const struct fact_type fact_types[FACT_KIND_COUNT] = {
	[FACT_PROCESS_START] = { &process_fact_shape, 0 },
	[FACT_IDENTITY] = { &identity_fact_shape, 0 },
	[FACT_OBJECT_NAME] = { &object_name_fact_shape, 0 },
	[FACT_SUBMIT] = { &submit_fact_shape, 0 },
	[FACT_RENDER_STAGE] = { &render_stage_fact_shape, 0 },
	[FACT_GPU_LOG] = { &gpu_log_fact_shape, 0 },
	[FACT_BUFFER_EVENT] = { &buffer_event_fact_shape, 1 },
	[FACT_TIMELINE] = { &timeline_fact_shape, 0 },
	[FACT_VULKAN_MEMORY] = { &vulkan_memory_fact_shape, ONE_ROW_PER_VULKAN_TOTAL },
	[FACT_GPU_SAMPLE] = { &gpu_sample_fact_shape, 0 },
	[FACT_COUNTER] = { &counter_fact_shape, 0 },
	[FACT_SWITCH] = { &switch_fact_shape, 1 },
	[FACT_WAKING] = { &waking_fact_shape, 0 },
	[FACT_FTRACE] = { &ftrace_fact_shape, 1 },
	[FACT_FTRACE_FREQUENCY] = { &counter_fact_shape, 0 },
	[FACT_FTRACE_COUNTER] = { &counter_fact_shape, 0 },
	[FACT_PROCESS_END] = { &process_fact_shape, ONE_ROW_PER_VULKAN_TOTAL },
	[FACT_LOSS] = { &loss_fact_shape, 0 },
	[FACT_CLOCK] = { &clock_fact_shape, 0 },
	[FACT_RECHECK_ALL] = { &fact_shape, 0 },
	[FACT_RECHECK_COUNTERS] = { &fact_shape, 0 },
};
