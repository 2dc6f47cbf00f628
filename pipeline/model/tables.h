/* The tables that users query, with Perfetto's names and columns (docs/tables.md). */
#pragma once

#include "pipeline/model/facts.h"
#include "pipeline/model/sheets.h"

/* A view is a fold over some kinds of fact. The others depend on the first for processes. */
enum view_id { VIEW_SCHED, VIEW_GPU, VIEW_FRAMES, VIEW_COUNTERS, VIEW_LOSSES, VIEW_COUNT };

enum table_id {
	TABLE_SCHED,
	TABLE_THREAD_STATE,
	TABLE_SPURIOUS_WAKEUP,
	TABLE_GPU_SLICE,
	TABLE_FRAME_SLICE,
	TABLE_EXPECTED_FRAME,
	TABLE_ACTUAL_FRAME,
	TABLE_VULKAN_MEMORY,
	TABLE_COUNTER,
	TABLE_COUNTER_SAMPLE,
	TABLE_LOSS,
	TABLE_THREAD,
	TABLE_PROCESS,
	TABLE_TRACK,
	TABLE_GPU_CONTEXT,
	TABLE_COUNTER_GROUP,
	VIEW_TABLE_COUNT,
	TABLE_MACHINE = VIEW_TABLE_COUNT,
	TABLE_CPU,
	TABLE_GPU,
	TABLE_METADATA,
	TABLE_STATS,
	TABLE_TRACE_BOUNDS,
	TABLE_COUNT,
};

enum table_class {
	TIMED,   /* rows in time order, which are not stored but replayed from the facts */
	ENTITY,  /* rows numbered from 0, which are stored as the changes made to them */
	SHEET,   /* a stored sheet */
	SUMMARY, /* computed from the whole session */
};

struct table {
	const char *name;
	const struct shape *shape; /* the first column is the id, except in a SUMMARY */
	enum table_class class;
	uint32_t views; /* a bit for each view that adds rows */
	/* TIMED: a bit for each kind of fact that its rows depend on, other than by adding entities
	 */
	uint32_t kinds;
	uint32_t textless_kinds; /* of those, the ones whose texts they do not depend on */
	enum sheet sheet;        /* SHEET */
	size_t time_column;      /* TIMED */
	size_t owner_column; /* its utid or upid, which the view tells fold_note_owner(); or 0 */
	/* TIMED: whether no later fact can amend the row. NULL if the row alone cannot tell. */
	bool (*is_final)(const void *row);
};

extern const struct table tables[TABLE_COUNT];

#define VIEW_BIT(view) (UINT32_C(1) << (view))

/* Views number their entities apart, so where several share a table the ids are interleaved. */
static inline int64_t entity_id(enum table_id table, enum view_id view, int64_t number)
{
	return tables[table].views == VIEW_BIT(view) ? number : number * VIEW_COUNT + view;
}

/* A timed row's arg_set_id is its id. Other rows' are alike, but name a lane that no fact has. */
#define ARG_SET_LANE(table) (((uint32_t)1 << LANE_BITS) - 1 - (uint32_t)(table))

static inline int64_t untimed_arg_set_id(enum table_id table, int64_t id)
{
	return id << LANE_BITS | ARG_SET_LANE(table);
}

/* clang-format off */

#define SCHED_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, ts) \
	X(INT, dur, .flags = DURATION) \
	X(INT, cpu, .flags = FEW_VALUES) \
	X(INT, utid, .flags = FEW_VALUES) \
	X(TEXT, end_state, .flags = FEW_VALUES) \
	X(INT, priority, .flags = FEW_VALUES) \
	X(INT, ucpu, .same_as = "cpu") \
	X(INT, ts_end, .flags = ROW_END)
SHAPE_DECLARE(sched_row, SCHED_ROW_COLUMNS);

#define THREAD_STATE_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, ts) \
	X(INT, dur, .flags = DURATION) \
	X(INT, cpu, .flags = FEW_VALUES) \
	X(INT, utid, .flags = FEW_VALUES) \
	X(TEXT, state, .flags = FEW_VALUES) \
	X(INT, io_wait, .flags = FEW_VALUES) \
	X(TEXT, blocked_function) \
	X(INT, waker_utid, .flags = FEW_VALUES) \
	X(INT, waker_id) \
	X(INT, irq_context, .flags = FEW_VALUES) \
	X(INT, ucpu, .same_as = "cpu")
SHAPE_DECLARE(thread_state_row, THREAD_STATE_ROW_COLUMNS);

#define SPURIOUS_WAKEUP_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, ts) \
	X(INT, thread_state_id) \
	X(INT, irq_context, .flags = FEW_VALUES) \
	X(INT, utid, .flags = FEW_VALUES) \
	X(INT, waker_utid, .flags = FEW_VALUES)
SHAPE_DECLARE(spurious_wakeup_row, SPURIOUS_WAKEUP_ROW_COLUMNS);

#define SLICE_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, ts) \
	X(INT, dur, .flags = DURATION) \
	X(INT, track_id, .flags = FEW_VALUES) \
	X(TEXT, category) \
	X(TEXT, name) \
	X(INT, depth, .flags = FEW_VALUES) \
	X(INT, parent_id) \
	X(INT, arg_set_id)
SHAPE_DECLARE(slice_row, SLICE_ROW_COLUMNS);

#define GPU_SLICE_ROW_COLUMNS(X) SLICE_ROW_COLUMNS(X) \
	X(INT, context_id, .arg = "context_id", .flags = UNSIGNED) \
	X(INT, render_target, .arg = "render_target", .flags = UNSIGNED) \
	X(TEXT, render_target_name, .arg = "render_target_name") \
	X(INT, render_pass, .arg = "render_pass", .flags = UNSIGNED) \
	X(TEXT, render_pass_name, .arg = "render_pass_name") \
	X(INT, command_buffer, .arg = "command_buffer", .flags = UNSIGNED) \
	X(TEXT, command_buffer_name, .arg = "command_buffer_name") \
	X(INT, frame_id) \
	X(INT, submission_id, .arg = "submission_id") \
	X(INT, hw_queue_id, .arg = "hw_queue_id", .flags = UNSIGNED) \
	X(INT, upid, .arg = "upid", .flags = FEW_VALUES) \
	X(TEXT, render_subpasses, .arg = "render_subpasses") \
	X(INT, render_stage_category) \
	X(INT, vk_queue, .flags = HIDDEN) \
	X(INT, submit_id, .flags = HIDDEN) \
	X(ARGS, stage_args) \
	X(ARGS, kernel_args) \
	X(ARGS, args) \
	X(ARGS, null_args)
SHAPE_DECLARE(gpu_slice_row, GPU_SLICE_ROW_COLUMNS);

#define FRAME_SLICE_ROW_COLUMNS(X) SLICE_ROW_COLUMNS(X) \
	X(TEXT, layer_name, .arg = "layer_name") \
	X(INT, frame_number, .arg = "frame_number") \
	X(INT, queue_to_acquire_time, .arg = "queue_to_acquire_time", .flags = DURATION) \
	X(INT, acquire_to_latch_time, .arg = "acquire_to_latch_time", .flags = DURATION) \
	X(INT, latch_to_present_time, .arg = "latch_to_present_time", .flags = DURATION)
SHAPE_DECLARE(frame_slice_row, FRAME_SLICE_ROW_COLUMNS);

#define EXPECTED_FRAME_ROW_COLUMNS(X) SLICE_ROW_COLUMNS(X) \
	X(INT, display_frame_token, .arg = "Display frame token") \
	X(INT, surface_frame_token, .arg = "Surface frame token") \
	X(INT, upid, .flags = FEW_VALUES) \
	X(TEXT, layer_name, .arg = "Layer name")
SHAPE_DECLARE(expected_frame_row, EXPECTED_FRAME_ROW_COLUMNS);

#define ACTUAL_FRAME_ROW_COLUMNS(X) EXPECTED_FRAME_ROW_COLUMNS(X) \
	X(TEXT, present_type, .arg = "Present type") \
	X(INT, on_time_finish, .arg = "On time finish") \
	X(INT, gpu_composition, .arg = "GPU composition") \
	X(TEXT, jank_type, .arg = "Jank type") \
	X(TEXT, jank_severity_type, .arg = "Jank severity type") \
	X(TEXT, prediction_type, .arg = "Prediction type") \
	X(TEXT, jank_tag, .arg = "Jank tag") \
	X(REAL, jank_score, .arg = "Jank Severity Score") \
	X(TEXT, is_buffer, .arg = "Is Buffer?", .flags = HIDDEN)
SHAPE_DECLARE(actual_frame_row, ACTUAL_FRAME_ROW_COLUMNS);

#define VULKAN_MEMORY_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, arg_set_id) \
	X(TEXT, source, .flags = FEW_VALUES) \
	X(TEXT, operation, .flags = FEW_VALUES) \
	X(INT, timestamp) \
	X(INT, upid, .flags = FEW_VALUES) \
	X(INT, device) \
	X(INT, device_memory) \
	X(INT, memory_type) \
	X(INT, heap) \
	X(TEXT, function_name) \
	X(INT, object_handle) \
	X(INT, memory_address) \
	X(INT, memory_size) \
	X(TEXT, scope, .flags = FEW_VALUES) \
	X(ARGS, args)
SHAPE_DECLARE(vulkan_memory_row, VULKAN_MEMORY_ROW_COLUMNS);

#define COUNTER_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, ts) \
	X(INT, track_id, .flags = FEW_VALUES) \
	X(REAL, value) \
	X(INT, arg_set_id)
SHAPE_DECLARE(counter_row, COUNTER_ROW_COLUMNS);

#define COUNTER_SAMPLE_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, ts) \
	X(INT, track_id, .flags = FEW_VALUES) \
	X(REAL, value) \
	X(INT, looks_backward)
SHAPE_DECLARE(counter_sample_row, COUNTER_SAMPLE_ROW_COLUMNS);

#define LOSS_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, ts) \
	X(INT, dur, .flags = DURATION) \
	X(TEXT, cause) \
	X(INT, count) \
	X(INT, machine_id) \
	X(INT, sequence_id) \
	X(INT, cpu) \
	X(INT, byte_offset) \
	X(INT, byte_count)
SHAPE_DECLARE(loss_row, LOSS_ROW_COLUMNS);

#define THREAD_ROW_COLUMNS(X) \
	X(INT, utid) \
	X(INT, id, .same_as = "utid") \
	X(INT, tid) \
	X(TEXT, name, .flags = FEW_VALUES) \
	X(INT, start_ts) \
	X(INT, end_ts) \
	X(INT, upid) \
	X(INT, is_main_thread) \
	X(INT, is_idle) \
	X(INT, machine_id) \
	X(INT, arg_set_id)
SHAPE_DECLARE(thread_row, THREAD_ROW_COLUMNS);

#define PROCESS_ROW_COLUMNS(X) \
	X(INT, upid) \
	X(INT, id, .same_as = "upid") \
	X(INT, pid) \
	X(TEXT, name, .flags = FEW_VALUES) \
	X(INT, start_ts) \
	X(INT, end_ts) \
	X(INT, parent_upid) \
	X(INT, uid) \
	X(INT, android_appid) \
	X(INT, android_user_id) \
	X(TEXT, cmdline) \
	X(INT, arg_set_id) \
	X(INT, machine_id)
SHAPE_DECLARE(process_row, PROCESS_ROW_COLUMNS);

/* The hidden columns are those of the tables that select from this one, such as gpu_track. */
#define TRACK_ROW_COLUMNS(X) \
	X(INT, id) \
	X(TEXT, name, .flags = FEW_VALUES) \
	X(TEXT, type) \
	X(INT, dimension_arg_set_id) \
	X(INT, parent_id) \
	X(INT, source_arg_set_id, .same_as = "dimension_arg_set_id") \
	X(INT, machine_id) \
	X(INT, track_group_id) \
	X(INT, _is_counter, .flags = HIDDEN) \
	X(TEXT, _unit, .flags = HIDDEN) \
	X(TEXT, _description, .flags = HIDDEN, .arg = "description") \
	X(INT, _cpu, .flags = HIDDEN, .arg = "cpu") \
	X(INT, _ugpu, .flags = HIDDEN, .arg = "ugpu") \
	X(INT, _gpu, .flags = HIDDEN, .arg = "gpu") \
	X(INT, _upid, .flags = HIDDEN, .arg = "upid") \
	X(INT, _lane, .flags = HIDDEN, .arg = "track_compressor_idx") \
	X(ARGS, args)
SHAPE_DECLARE(track_row, TRACK_ROW_COLUMNS);

#define GPU_CONTEXT_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, context_id) \
	X(INT, pid) \
	X(TEXT, api) \
	X(INT, upid)
SHAPE_DECLARE(gpu_context_row, GPU_CONTEXT_ROW_COLUMNS);

#define COUNTER_GROUP_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, group_id) \
	X(INT, track_id) \
	X(TEXT, name) \
	X(TEXT, description)
SHAPE_DECLARE(counter_group_row, COUNTER_GROUP_ROW_COLUMNS);

#define STATS_ROW_COLUMNS(X) \
	X(TEXT, name) \
	X(INT, idx) \
	X(TEXT, severity) \
	X(TEXT, source) \
	X(INT, value) \
	X(TEXT, description)
SHAPE_DECLARE(stats_row, STATS_ROW_COLUMNS);

#define TRACE_BOUNDS_ROW_COLUMNS(X) \
	X(INT, start_ts) \
	X(INT, end_ts)
SHAPE_DECLARE(trace_bounds_row, TRACE_BOUNDS_ROW_COLUMNS);

/* clang-format on */
