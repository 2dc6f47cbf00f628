#include "pipeline/stages/stages.h"
#include "proto/trace.pb-c.h"

static const struct stage *const stages[PACKET_FIELD_LIMIT] = {
	[PACKET_FTRACE_EVENTS] = &ftrace_stage,
	[PACKET_PROCESS_TREE] = &process_tree_stage,
	[PACKET_CLOCK_SNAPSHOT] = &clock_snapshot_stage,
	[PACKET_SYS_STATS] = &sys_stats_stage,
	[PACKET_TRACE_CONFIG] = &trace_config_stage,
	[PACKET_FTRACE_STATS] = &ftrace_stats_stage,
	[PACKET_TRACE_STATS] = &trace_stats_stage,
	[PACKET_PROCESS_DESCRIPTOR] = &process_descriptor_stage,
	[PACKET_THREAD_DESCRIPTOR] = &thread_descriptor_stage,
	[PACKET_SYSTEM_INFO] = &system_info_stage,
	[PACKET_GPU_COUNTER] = &gpu_counter_stage,
	[PACKET_RENDER_STAGE] = &render_stage_stage,
	[PACKET_GRAPHICS_FRAME] = &graphics_frame_stage,
	[PACKET_TRACK_DESCRIPTOR] = &track_descriptor_stage,
	[PACKET_VULKAN_MEMORY] = &vulkan_memory_stage,
	[PACKET_GPU_LOG] = &gpu_log_stage,
	[PACKET_VULKAN_API] = &vulkan_api_stage,
	[PACKET_CPU_INFO] = &cpu_info_stage,
	[PACKET_SERVICE_EVENT] = &service_event_stage,
	[PACKET_GPU_MEMORY_TOTAL] = &gpu_memory_total_stage,
	[PACKET_FRAME_TIMELINE] = &frame_timeline_stage,
	[PACKET_TRACE_UUID] = &trace_uuid_stage,
	[PACKET_REMOTE_CLOCK_SYNC] = &remote_clock_sync_stage,
	[PACKET_GPU_INFO] = &gpu_info_stage,
	[PACKET_GPU_FREQUENCY] = &gpu_frequency_stage,
};

const struct stage *stage_for_field(uint32_t field)
{
	return field < PACKET_FIELD_LIMIT ? stages[field] : NULL;
}

static void compile_string(struct packet *packet, const void *message, struct name *name,
                           struct pool *pool)
{
	(void)packet;
	const Pb__InternedString *entry = message;
	name->parts[0] = pool_add(pool, field_bytes(entry->text));
}

static const struct interner string_interner = { &pb__interned_string__descriptor, compile_string };

const struct interner *interner_for_field(uint32_t field)
{
	switch (field) {
	case NAMES_EVENT:
	case NAMES_FUNCTION:
	case NAMES_VULKAN_KEY:
	case NAMES_KERNEL_SYMBOL:
	case NAMES_STRING_VALUE:
	case NAMES_COMPUTE_ARG:
		return &string_interner;
	case NAMES_CONTEXT:
		return &context_interner;
	case NAMES_QUEUE_OR_STAGE:
		return &queue_or_stage_interner;
	case NAMES_COUNTER_DESCRIPTOR:
		return &counter_descriptor_interner;
	case NAMES_COMPUTE_KERNEL:
		return &compute_kernel_interner;
	default:
		return NULL;
	}
}
