/* Everything that is counted, under Perfetto's name where it has one. A stat is also the cause of
 * the losses that it counts. Stats are stored by name. */
#pragma once

#include "pipeline/base/text.h"

/* clang-format off */

/* X(name, severity, whether it has a row per index, description) */
#define STATS(X) \
	X(packets_read, info, true, "Packets that reached a stage, by TracePacket field") \
	X(packets_unread, info, true, "Packets that no stage reads, by TracePacket field") \
	X(ftrace_events_unread, info, true, "Ftrace events kept only as activity of their thread, by FtraceEvent field") \
	X(log_lines_skipped, info, false, "Lines of text between packets") \
	X(top_level_fields_skipped, info, false, "Fields of the trace that are not packets") \
	X(input_truncated, data_loss, false, "The input ends in the middle of a packet") \
	X(junk_skipped, data_loss, false, "Bytes that are not packets were skipped to the next synchronization marker") \
	X(packet_malformed, data_loss, false, "A packet cannot be decoded") \
	X(packet_too_large, data_loss, false, "A packet, or its args once spelt out, is larger than 32 MiB") \
	X(compressed_packet_damaged, data_loss, false, "A compressed packet is damaged, nested or expands past 32 MiB") \
	X(machine_limit_exceeded, data_loss, false, "A packet comes from one machine too many; a trace may have 32") \
	X(sequence_evicted, data_loss, false, "The state of a long-silent sequence was dropped to bound memory") \
	X(interned_data_limit_exceeded, data_loss, false, "A sequence has interned more than 16 MiB") \
	X(definition_limit_exceeded, data_loss, false, "A trace defines more than 65536 counters, 32 MiB of their names, or 1024 GPUs") \
	X(thread_limit_exceeded, data_loss, false, "More than 131072 threads or processes seem alive, so the oldest were taken to have ended") \
	X(previous_packet_dropped, data_loss, false, "The device lost packets of a sequence") \
	X(packet_skipped_seq_needs_incremental_state_invalid, data_loss, false, "A packet needs interned data that the device lost") \
	X(interned_data_skipped_incremental_state_invalid, info, false, "Interned data arrived while its sequence's state was invalid") \
	X(interned_data_tokenizer_errors, info, false, "Uses of an interned id that was never defined") \
	X(invalid_clock_snapshots, error, false, "Clock snapshots that contradict earlier ones") \
	X(clock_sync_failure, data_loss, false, "No snapshot links a packet's clock to the trace's") \
	X(trace_sorter_negative_timestamp_dropped, data_loss, false, "An event's time is negative") \
	X(stored_data_damaged, data_loss, false, "A record in the store was damaged, and has been deleted") \
	X(events_behind_horizon, data_loss, false, "An event arrived after the data of its time had expired") \
	X(traced_buf_chunks_overwritten, data_loss, true, "Chunks that the device's ring buffer overwrote, by buffer") \
	X(traced_buf_bytes_overwritten, info, true, "Bytes that the device's ring buffer overwrote, by buffer") \
	X(traced_buf_chunks_discarded, data_loss, true, "Chunks that the device's full buffer refused, by buffer") \
	X(traced_buf_trace_writer_packet_loss, data_loss, true, "Packets that producers on the device dropped, by buffer") \
	X(ftrace_cpu_has_data_loss, data_loss, true, "The kernel's buffer overflowed, by CPU") \
	X(ftrace_kernel_parse_errors, data_loss, false, "The device could not parse the kernel's buffer") \
	X(ftrace_bundle_tokenizer_errors, data_loss, false, "An ftrace bundle or event lacks a field that it needs") \
	X(ftrace_packet_before_tracing_start, info, false, "Ftrace events from before tracing started") \
	X(compact_sched_has_parse_errors, data_loss, false, "The arrays of a compact scheduling bundle do not match") \
	X(compact_sched_switch_skipped, info, false, "First compact switches on a CPU, whose outgoing thread is unknown") \
	X(compact_sched_waking_skipped, info, false, "Compact wakings before the first switch on their CPU") \
	X(mismatched_sched_switch_tids, error, false, "Switches away from a thread that was not running") \
	X(task_state_invalid, error, false, "Switches with a state that the kernel version does not have") \
	X(gpu_counters_invalid_spec, error, false, "Counter specs that are incomplete or contradict an earlier one") \
	X(gpu_counters_missing_spec, data_loss, false, "A GPU counter sample has no descriptor") \
	X(gpu_counters_missing_timestamp, data_loss, false, "A packet of GPU counter samples has no timestamp") \
	X(gpu_render_stage_parser_errors, data_loss, false, "A render stage is on an interned queue that was never defined") \
	X(graphics_frame_event_parser_errors, data_loss, false, "A graphics frame event names no buffer, or is of an unknown type") \
	X(frame_timeline_event_parser_errors, data_loss, false, "A FrameTimeline event lacks a field that it needs") \
	X(frame_timeline_unpaired_end_event, info, false, "FrameTimeline ends of frames that started before the trace") \
	X(slice_negative_duration, data_loss, false, "A slice's duration is negative") \
	X(slice_drop_overlapping_complete_event, data_loss, false, "A slice starts inside another on its track and ends after it") \
	X(slice_max_depth_exceeded, data_loss, false, "Slices nest more than 512 deep") \
	X(vulkan_memory_invalid_events, error, false, "Vulkan memory events with an unknown source, operation, scope or memory type") \
	X(vulkan_memory_unmatched_frees, info, false, "Frees of Vulkan memory that was allocated before the trace")

#define STAT_AS_ENUM(name, ...) STAT_##name,
enum stat_id { STATS(STAT_AS_ENUM) STAT_COUNT };

/* clang-format on */

struct stat_info {
	struct text name;
	struct text severity;
	bool indexed;
	struct text description;
};

extern const struct stat_info stat_infos[STAT_COUNT];

struct map;

/* The value of a stat in a map of struct stat_count. `index` is NULL_INT unless it is indexed. */
int64_t *stat_value(struct map *counts, enum stat_id stat, int64_t index);

static inline bool stat_is_loss(enum stat_id stat)
{
	return bytes_equal(text_bytes(&stat_infos[stat].severity), "data_loss");
}
