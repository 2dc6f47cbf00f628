/* The stages, each of which turns one field of TracePacket into facts. dispatch.c registers them.
 */
#pragma once

#include "pipeline/decode/stage.h"

extern const struct stage ftrace_stage, ftrace_stats_stage, process_tree_stage,
	track_descriptor_stage, process_descriptor_stage, thread_descriptor_stage,
	clock_snapshot_stage, remote_clock_sync_stage, service_event_stage, trace_config_stage,
	trace_uuid_stage, trace_stats_stage, system_info_stage, cpu_info_stage, sys_stats_stage,
	render_stage_stage, gpu_counter_stage, gpu_log_stage, gpu_info_stage,
	gpu_memory_total_stage, gpu_frequency_stage, vulkan_api_stage, vulkan_memory_stage,
	graphics_frame_stage, frame_timeline_stage;

extern const struct interner context_interner, queue_or_stage_interner, compute_kernel_interner,
	counter_descriptor_interner;
