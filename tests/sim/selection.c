#include "tests/sim/selection.h"

const char *const data_source_names[DATA_SOURCE_COUNT] = {
	[DATA_FTRACE] = "linux.ftrace",
	[DATA_PROCESS_STATS] = "linux.process_stats",
	[DATA_SYSTEM_INFO] = "linux.system_info",
	[DATA_RENDER_STAGES] = "gpu.renderstages.msm",
	[DATA_GPU_COUNTERS] = "gpu.counters.msm",
	[DATA_GPU_LOG] = "gpu.log",
	[DATA_GPU_MEMORY] = "android.gpu.memory",
	[DATA_VULKAN_MEMORY] = "vulkan.memory_tracker",
	[DATA_BUFFER_EVENTS] = "android.surfaceflinger.frame",
	[DATA_FRAME_TIMELINE] = "android.surfaceflinger.frametimeline",
};
