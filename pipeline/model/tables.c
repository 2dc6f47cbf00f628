#include "pipeline/model/tables.h"

SHAPE_DEFINE(sched_row, SCHED_ROW_COLUMNS, 0);
SHAPE_DEFINE(thread_state_row, THREAD_STATE_ROW_COLUMNS, 0);
SHAPE_DEFINE(spurious_wakeup_row, SPURIOUS_WAKEUP_ROW_COLUMNS, 0);
SHAPE_DEFINE(slice_row, SLICE_ROW_COLUMNS, 0);
SHAPE_DEFINE(gpu_slice_row, GPU_SLICE_ROW_COLUMNS, 0);
SHAPE_DEFINE(frame_slice_row, FRAME_SLICE_ROW_COLUMNS, 0);
SHAPE_DEFINE(expected_frame_row, EXPECTED_FRAME_ROW_COLUMNS, 0);
SHAPE_DEFINE(actual_frame_row, ACTUAL_FRAME_ROW_COLUMNS, 0);
SHAPE_DEFINE(vulkan_memory_row, VULKAN_MEMORY_ROW_COLUMNS, 0);
SHAPE_DEFINE(counter_row, COUNTER_ROW_COLUMNS, 0);
SHAPE_DEFINE(counter_sample_row, COUNTER_SAMPLE_ROW_COLUMNS, 0);
SHAPE_DEFINE(loss_row, LOSS_ROW_COLUMNS, 0);
SHAPE_DEFINE(thread_row, THREAD_ROW_COLUMNS, 0);
SHAPE_DEFINE(process_row, PROCESS_ROW_COLUMNS, 0);
SHAPE_DEFINE(track_row, TRACK_ROW_COLUMNS, 0);
SHAPE_DEFINE(gpu_context_row, GPU_CONTEXT_ROW_COLUMNS, 0);
SHAPE_DEFINE(counter_group_row, COUNTER_GROUP_ROW_COLUMNS, 0);
SHAPE_DEFINE(stats_row, STATS_ROW_COLUMNS, 0);
SHAPE_DEFINE(trace_bounds_row, TRACE_BOUNDS_ROW_COLUMNS, 0);

#define ALL_KINDS UINT32_MAX
#define SCHED_KINDS (KIND_BIT(FACT_IDENTITY) | KIND_BIT(FACT_SWITCH) | KIND_BIT(FACT_FTRACE))
#define STATE_KINDS (SCHED_KINDS | KIND_BIT(FACT_WAKING))
#define PROCESSES_AND(kind) (DERIVED_KINDS | KIND_BIT(kind))

#define TIMED_TABLE(sql_name, row, time, from_views, from_kinds, ...)                             \
	{                                                                                         \
		.name = (sql_name), .shape = &row##_shape, .class = TIMED, .views = (from_views), \
		.kinds = (from_kinds), .time_column = COLUMN_OF(row, time), __VA_ARGS__           \
	}
#define OWNED_TABLE(sql_name, row, time, owner, from_views, from_kinds, ...) \
	TIMED_TABLE(sql_name, row, time, from_views, from_kinds,             \
	            .owner_column = COLUMN_OF(row, owner), __VA_ARGS__)
#define ENTITY_TABLE(sql_name, row, from_views)                                                   \
	{                                                                                         \
		.name = (sql_name), .shape = &row##_shape, .class = ENTITY, .views = (from_views) \
	}
#define SHEET_TABLE(sql_name, row, from_sheet)                                                   \
	{                                                                                        \
		.name = (sql_name), .shape = &row##_shape, .class = SHEET, .sheet = (from_sheet) \
	}

enum {
	SCHED = VIEW_BIT(VIEW_SCHED),
	GPU = VIEW_BIT(VIEW_GPU),
	FRAMES = VIEW_BIT(VIEW_FRAMES),
	COUNTERS = VIEW_BIT(VIEW_COUNTERS),
	LOSSES = VIEW_BIT(VIEW_LOSSES),
};

static bool always(const void *row)
{
	(void)row;
	return true;
}

static bool has_ended(const void *row)
{
	return ((const struct sched_row *)row)->dur >= 0;
}

static bool has_value(const void *row)
{
	return ((const union cell *)row)[COLUMN_OF(counter_row, value)].integer != NULL_INT;
}

const struct table tables[TABLE_COUNT] = {
	[TABLE_SCHED] = OWNED_TABLE("sched", sched_row, ts, utid, SCHED, SCHED_KINDS,
	                            .textless_kinds = SCHED_KINDS, .is_final = has_ended),
	[TABLE_THREAD_STATE] =
		OWNED_TABLE("thread_state", thread_state_row, ts, utid, SCHED, STATE_KINDS,
	                    .textless_kinds = STATE_KINDS & ~KIND_BIT(FACT_FTRACE)),
	[TABLE_SPURIOUS_WAKEUP] =
		OWNED_TABLE("spurious_sched_wakeup", spurious_wakeup_row, ts, utid, SCHED,
	                    STATE_KINDS, .textless_kinds = STATE_KINDS, .is_final = always),
	[TABLE_GPU_SLICE] = OWNED_TABLE("gpu_slice", gpu_slice_row, ts, upid, GPU, ALL_KINDS,
	                                .is_final = always),
	[TABLE_FRAME_SLICE] = TIMED_TABLE("frame_slice", frame_slice_row, ts, FRAMES, ALL_KINDS),
	[TABLE_EXPECTED_FRAME] = OWNED_TABLE("expected_frame_timeline_slice", expected_frame_row,
	                                     ts, upid, FRAMES, ALL_KINDS),
	[TABLE_ACTUAL_FRAME] = OWNED_TABLE("actual_frame_timeline_slice", actual_frame_row, ts,
	                                   upid, FRAMES, ALL_KINDS),
	[TABLE_VULKAN_MEMORY] =
		OWNED_TABLE("vulkan_memory_allocations", vulkan_memory_row, timestamp, upid,
	                    COUNTERS, PROCESSES_AND(FACT_VULKAN_MEMORY), .is_final = always),
	[TABLE_COUNTER] =
		TIMED_TABLE("counter", counter_row, ts, COUNTERS, ALL_KINDS, .is_final = has_value),
	[TABLE_COUNTER_SAMPLE] = TIMED_TABLE("counter_sample", counter_sample_row, ts, COUNTERS,
	                                     ALL_KINDS, .is_final = always),
	[TABLE_LOSS] = TIMED_TABLE("loss", loss_row, ts, GPU | FRAMES | COUNTERS | LOSSES | SCHED,
	                           ALL_KINDS),
	[TABLE_THREAD] = ENTITY_TABLE("thread", thread_row, SCHED),
	[TABLE_PROCESS] = ENTITY_TABLE("process", process_row, SCHED),
	[TABLE_TRACK] = ENTITY_TABLE("track", track_row, GPU | FRAMES | COUNTERS),
	[TABLE_GPU_CONTEXT] = ENTITY_TABLE("gpu_context", gpu_context_row, GPU),
	[TABLE_COUNTER_GROUP] = ENTITY_TABLE("gpu_counter_group", counter_group_row, COUNTERS),
	[TABLE_MACHINE] = SHEET_TABLE("machine", machine_row, SHEET_MACHINE),
	[TABLE_CPU] = SHEET_TABLE("cpu", cpu_row, SHEET_CPU),
	[TABLE_GPU] = SHEET_TABLE("gpu", gpu_row, SHEET_GPU),
	[TABLE_METADATA] = SHEET_TABLE("metadata", metadata_row, SHEET_METADATA),
	[TABLE_STATS] = { .name = "stats", .shape = &stats_row_shape, .class = SUMMARY },
	[TABLE_TRACE_BOUNDS] = { .name = "trace_bounds",
	                         .shape = &trace_bounds_row_shape,
	                         .class = SUMMARY },
};
