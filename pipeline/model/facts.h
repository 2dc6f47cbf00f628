/* Facts: what the stages read from packets, as the store keeps it. Columns, kinds and enum values
 * here are the store's format. */
#pragma once

#include "pipeline/base/shape.h"

/* Facts that share a nanosecond are folded in this order, then by machine, CPU or sequence, and
 * arrival. */
enum fact_kind {
	FACT_PROCESS_START, /* from the scheduling view, for the other views */
	FACT_IDENTITY,
	FACT_OBJECT_NAME,
	FACT_SUBMIT,
	FACT_RENDER_STAGE,
	FACT_GPU_LOG,
	FACT_BUFFER_EVENT,
	FACT_TIMELINE,
	FACT_VULKAN_MEMORY,
	FACT_GPU_SAMPLE,
	FACT_COUNTER,
	FACT_SWITCH,
	FACT_WAKING,
	FACT_FTRACE,
	FACT_FTRACE_FREQUENCY, /* of a CPU; apart, so that the scheduling view can skip idle states
	                        */
	FACT_FTRACE_COUNTER,
	FACT_PROCESS_END, /* like FACT_PROCESS_START */
	FACT_LOSS,
	FACT_CLOCK, /* in no view: read straight from its lane */
	/* These two are never folded. They are late facts that make the views be swept again from
	 * their time, when something arrives that changes how earlier facts read. */
	FACT_RECHECK_ALL,
	FACT_RECHECK_COUNTERS,
	FACT_KIND_COUNT,
};

#define KIND_BIT(kind) (UINT32_C(1) << (kind))
#define DERIVED_KINDS (KIND_BIT(FACT_PROCESS_START) | KIND_BIT(FACT_PROCESS_END))

/* A lane holds one kind of fact from one CPU or sequence: | kind, 5 | machine, 5 | source, 10 |.
 * Sequence ids wrap around the sources. */
#define MAX_MACHINES 32
#define MAX_SOURCES 1024
#define LANE_BITS 20

static inline uint32_t lane_id(enum fact_kind kind, uint32_t machine, uint32_t source)
{
	return ((uint32_t)kind * MAX_MACHINES + machine) * MAX_SOURCES + source % MAX_SOURCES;
}

static inline enum fact_kind lane_kind(uint32_t lane)
{
	return (enum fact_kind)(lane / MAX_SOURCES / MAX_MACHINES);
}

static inline uint32_t lane_machine(uint32_t lane)
{
	return lane / MAX_SOURCES % MAX_MACHINES;
}

static inline uint32_t lane_source(uint32_t lane)
{
	return lane % MAX_SOURCES;
}

/* The loss lanes' sources. What only the end of the input causes is void if the input grows. */
enum { LOSSES_ON_THE_WAY, LOSSES_AT_END };

struct fact_type {
	const struct shape *shape;
	/* One fact opens at most 2^row_bits rows of a table. */
	unsigned row_bits;
};

extern const struct fact_type fact_types[FACT_KIND_COUNT];

/* A row's id names the fact that opened it, so no later arrival changes it:
 * | the fact's ordinal in its lane | which of its rows, row_bits | lane, 20 | */
static inline int64_t row_id(uint32_t lane, int64_t ordinal, int64_t nth)
{
	return ((ordinal << fact_types[lane_kind(lane)].row_bits) + nth) << LANE_BITS | lane;
}

static inline uint32_t row_id_lane(int64_t id)
{
	return (uint32_t)(id & ((1 << LANE_BITS) - 1));
}

static inline int64_t row_id_ordinal(int64_t id)
{
	return id >> LANE_BITS >> fact_types[lane_kind(row_id_lane(id))].row_bits;
}

/* clang-format off */

/* Every fact starts with its trace time, never negative, and its place in its lane's arrivals. */
#define FACT_COLUMNS(X) \
	X(INT, ts, .coding = DELTA) \
	X(INT, ordinal, .coding = DELTA)
SHAPE_DECLARE(fact, FACT_COLUMNS);

/* A fact that creates the process it names starts like this. A NULL pid names none. */
#define MENTION_COLUMNS(X) FACT_COLUMNS(X) \
	X(INT, pid)
SHAPE_DECLARE(mention, MENTION_COLUMNS);

#define PROCESS_FACT_COLUMNS(X) MENTION_COLUMNS(X) \
	X(INT, machine) \
	X(INT, upid)
SHAPE_DECLARE(process_fact, PROCESS_FACT_COLUMNS);

enum identity_type { IDENTITY_PROCESS, IDENTITY_THREAD };
enum name_rank { RANK_NONE, RANK_FTRACE, RANK_TREE, RANK_DESCRIPTOR = 4, RANK_IDLE };
enum process_name_rank { PROCESS_RANK_DESCRIPTOR = 2, PROCESS_RANK_SYSTEM = 4 };

/* What a process tree or a descriptor says of a process or a thread. NULL leaves a column alone. */
#define IDENTITY_FACT_COLUMNS(X) MENTION_COLUMNS(X) \
	X(INT, tid, .coding = JOINT) \
	X(INT, type) \
	X(INT, rank, .coding = JOINT) \
	X(TEXT, name) \
	X(INT, ppid) \
	X(INT, uid) \
	X(INT, start_ts) \
	X(TEXT, cmdline)
SHAPE_DECLARE(identity_fact, IDENTITY_FACT_COLUMNS);

#define SWITCH_FACT_COLUMNS(X) FACT_COLUMNS(X) \
	X(INT, next_tid) \
	X(INT, next_priority, .coding = JOINT) \
	X(TEXT, next_name, .coding = JOINT) \
	X(INT, prev_state)
SHAPE_DECLARE(switch_fact, SWITCH_FACT_COLUMNS);

#define WAKING_FACT_COLUMNS(X) FACT_COLUMNS(X) \
	X(INT, tid) \
	X(INT, irq_context, .coding = PLAIN)
SHAPE_DECLARE(waking_fact, WAKING_FACT_COLUMNS);

/*                         emitter    tid, name           value          other_name
 * FTRACE_SWITCH           prev_pid   next_pid, comm      prev_state     prev_comm
 * FTRACE_WAKING                      the woken thread
 * FTRACE_BLOCKED                     the blocked one     io_wait        the kernel function
 * FTRACE_NEW_*, RENAME, FREE         the task
 * FTRACE_BIND, NAME_PROCESS, GPU_MEMORY   a pid */
enum ftrace_type {
	FTRACE_OTHER, FTRACE_SWITCH, FTRACE_WAKING, FTRACE_BLOCKED, FTRACE_NEW_THREAD,
	FTRACE_NEW_PROCESS, FTRACE_RENAME, FTRACE_FREE, FTRACE_BIND, FTRACE_NAME_PROCESS,
	FTRACE_GPU_MEMORY,
};

#define FTRACE_FACT_COLUMNS(X) FACT_COLUMNS(X) \
	X(INT, type) \
	X(INT, value, .coding = JOINT) \
	X(INT, emitter) \
	X(TEXT, other_name, .coding = JOINT) \
	X(INT, tid) \
	X(TEXT, name, .coding = JOINT) \
	X(INT, priority, .coding = JOINT)
SHAPE_DECLARE(ftrace_fact, FTRACE_FACT_COLUMNS);

enum counter_type { COUNTER_CPU_FREQUENCY, COUNTER_CPU_IDLE, COUNTER_GPU_FREQUENCY, COUNTER_GPU_MEMORY };

#define COUNTER_FACT_COLUMNS(X) MENTION_COLUMNS(X) \
	X(INT, type, .coding = JOINT) \
	X(INT, unit, .coding = JOINT) /* the CPU or GPU */ \
	X(INT, value, .coding = JOINT)
SHAPE_DECLARE(counter_fact, COUNTER_FACT_COLUMNS);

/* One of the two values is 0: apart, each compresses better. See sheets.h for the scope. */
#define GPU_SAMPLE_FACT_COLUMNS(X) FACT_COLUMNS(X) \
	X(INT, scope) \
	X(INT, counter, .coding = JOINT) \
	X(INT, int_value) \
	X(REAL, real_value)
SHAPE_DECLARE(gpu_sample_fact, GPU_SAMPLE_FACT_COLUMNS);

#define RENDER_STAGE_FACT_COLUMNS(X) MENTION_COLUMNS(X) \
	X(TEXT, late_pid, .coding = JOINT) /* the 8 bytes of a pid that outranks `pid`, from a context defined later */ \
	X(INT, gpu, .coding = JOINT) \
	X(INT, context, .coding = JOINT) \
	X(TEXT, api, .coding = JOINT) \
	X(TEXT, name) \
	X(ARGS, stage_args, .coding = JOINT) \
	X(INT, queue, .coding = JOINT) \
	X(INT, queue_is_interned, .coding = JOINT) \
	X(TEXT, queue_name, .coding = JOINT) \
	X(TEXT, queue_description, .coding = JOINT) \
	X(TEXT, subpasses, .coding = JOINT) \
	X(ARGS, kernel_args, .coding = JOINT) \
	X(INT, dur, .coding = PLAIN) \
	X(INT, submission_id, .coding = DELTA) \
	X(INT, render_pass) \
	X(INT, render_target, .coding = JOINT) \
	X(INT, command_buffer) \
	X(ARGS, args)
SHAPE_DECLARE(render_stage_fact, RENDER_STAGE_FACT_COLUMNS);

#define SUBMIT_FACT_COLUMNS(X) MENTION_COLUMNS(X) \
	X(INT, queue, .coding = JOINT) \
	X(INT, dur, .coding = PLAIN) \
	X(INT, submission_id, .coding = DELTA) \
	X(INT, command_buffer) \
	X(ARGS, args, .coding = JOINT)
SHAPE_DECLARE(submit_fact, SUBMIT_FACT_COLUMNS);

#define OBJECT_NAME_FACT_COLUMNS(X) MENTION_COLUMNS(X) \
	X(INT, type) \
	X(INT, handle) \
	X(TEXT, name)
SHAPE_DECLARE(object_name_fact, OBJECT_NAME_FACT_COLUMNS);

#define GPU_LOG_FACT_COLUMNS(X) FACT_COLUMNS(X) \
	X(INT, severity) \
	X(ARGS, args)
SHAPE_DECLARE(gpu_log_fact, GPU_LOG_FACT_COLUMNS);

#define BUFFER_EVENT_FACT_COLUMNS(X) FACT_COLUMNS(X) \
	X(INT, type) \
	X(INT, buffer) \
	X(TEXT, layer, .coding = JOINT) \
	X(INT, frame) \
	X(INT, dur)
SHAPE_DECLARE(buffer_event_fact, BUFFER_EVENT_FACT_COLUMNS);

enum timeline_type { TIMELINE_EXPECTED, TIMELINE_ACTUAL, TIMELINE_END };

/* A display frame has a NULL surface_token. */
#define TIMELINE_FACT_COLUMNS(X) MENTION_COLUMNS(X) \
	X(INT, type, .coding = JOINT) \
	X(TEXT, layer, .coding = JOINT) \
	X(INT, present_type, .coding = JOINT) \
	X(INT, on_time_finish, .coding = JOINT) \
	X(INT, gpu_composition, .coding = JOINT) \
	X(INT, jank_type, .coding = JOINT) \
	X(INT, jank_severity, .coding = JOINT) \
	X(INT, prediction_type, .coding = JOINT) \
	X(INT, is_buffer, .coding = JOINT) \
	X(REAL, jank_score) \
	X(INT, cookie, .coding = DELTA) \
	X(INT, display_token) \
	X(INT, surface_token)
SHAPE_DECLARE(timeline_fact, TIMELINE_FACT_COLUMNS);

#define VULKAN_MEMORY_FACT_COLUMNS(X) MENTION_COLUMNS(X) \
	X(INT, source, .coding = JOINT) \
	X(INT, operation, .coding = JOINT) \
	X(INT, device, .coding = JOINT) \
	X(INT, memory_type, .coding = JOINT) \
	X(INT, heap, .coding = JOINT) \
	X(INT, scope, .coding = JOINT) \
	X(TEXT, function, .coding = JOINT) \
	X(INT, object_handle) \
	X(INT, device_memory) \
	X(INT, memory_address) \
	X(INT, memory_size) \
	X(ARGS, args)
SHAPE_DECLARE(vulkan_memory_fact, VULKAN_MEMORY_FACT_COLUMNS);

/* What another of the host machine's clocks read at that trace time. */
#define CLOCK_FACT_COLUMNS(X) FACT_COLUMNS(X) \
	X(INT, clock) \
	X(INT, offset) /* its reading less ts */
SHAPE_DECLARE(clock_fact, CLOCK_FACT_COLUMNS);

#define LOSS_FACT_COLUMNS(X) FACT_COLUMNS(X) \
	X(INT, dur) \
	X(TEXT, cause) \
	X(INT, machine) \
	X(INT, sequence) \
	X(INT, cpu) \
	X(INT, offset) \
	X(INT, size) \
	X(INT, count)
SHAPE_DECLARE(loss_fact, LOSS_FACT_COLUMNS);

/* clang-format on */

static inline int64_t render_stage_pid(const struct render_stage_fact *stage)
{
	int64_t pid = stage->pid;
	if (stage->late_pid && stage->late_pid->size == sizeof(pid))
		memcpy(&pid, stage->late_pid->data, sizeof(pid));
	return pid;
}

/* How many of a fact's columns tell which process it names. */
static inline size_t mention_width(enum fact_kind kind)
{
	return 1 + (kind == FACT_RENDER_STAGE ? COLUMN_OF(render_stage_fact, late_pid)
	                                      : COLUMN_OF(mention, pid));
}
