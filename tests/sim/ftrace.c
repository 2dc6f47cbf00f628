#include "tests/sim/ftrace.h"

/* What a record adds to the trace on average, with its share of the bundle around it. */
enum {
	COMPACT_SWITCH_SIZE = 12,
	COMPACT_WAKING_SIZE = 12,
	BLOCKED_REASON_SIZE = 23,
	EVENT_FRAMING_SIZE = 2
};
enum { CLONE_FLAGS_OF_THREAD = 0x3d0f00, CLONE_FLAGS_OF_PROCESS = 0x1200000 };

const struct kernel_symbol kernel_symbols[KERNEL_SYMBOL_COUNT] = {
	{ "worker_thread", false },
	{ "folio_wait_bit_common", true },
	{ "rwsem_down_write_slowpath", false },
	{ "rcu_gp_fqs_loop", false },
	{ "binder_alloc_new_buf", false },
	{ "__lock_page_killable", true },
	{ "rpm_resume", false },
	{ "rwsem_down_read_slowpath", false },
	{ "blk_mq_get_tag", true },
	{ "spi_transfer_one_message", false },
	{ "f2fs_issue_checkpoint", false },
	{ "dma_fence_default_wait", false },
	{ "submit_bio_wait", true },
	{ "usleep_range_state", false },
	{ "__flush_work", false },
	{ "synchronize_rcu_expedited", false },
};

struct event {
	struct ftrace_cpu *cpu;
	struct wire *wire;
	uint32_t field;
	size_t payload;
};

static struct wire *record_begin(struct ftrace_cpu *cpu, enum record_kind kind)
{
	return lane_begin(recorder_cpu_lane(cpu->recorder, cpu->id), kind, cpu->recorder->now);
}

static size_t record_end(struct ftrace_cpu *cpu, uint32_t field)
{
	struct lane *lane = recorder_cpu_lane(cpu->recorder, cpu->id);
	if (selects_event(cpu->recorder->selection, field))
		return lane_end(lane);
	lane_abandon(lane);
	return 0;
}

static void record_struct(struct ftrace_cpu *cpu, enum record_kind kind, const void *content,
                          size_t size, size_t encoded_size)
{
	static const uint32_t fields[] = {
		[RECORD_SWITCH] = EVENT_SCHED_SWITCH,
		[RECORD_WAKING] = EVENT_SCHED_WAKING,
		[RECORD_BLOCKED] = EVENT_SCHED_BLOCKED_REASON,
	};
	wire_append(record_begin(cpu, kind), content, size);
	record_end(cpu, fields[kind]);
	cpu->recorder->bytes += encoded_size;
}

static struct event event_begin(struct ftrace_cpu *cpu, uint32_t payload_field)
{
	struct wire *wire = record_begin(cpu, RECORD_EVENT);
	wire_varint(wire, EVENT_TIMESTAMP, cpu->recorder->now);
	wire_varint(wire, EVENT_PID, cpu->current->tid);
	return (struct event){ cpu, wire, payload_field, wire_begin(wire, payload_field) };
}

static void event_end(struct event event)
{
	wire_end(event.wire, event.payload);
	event.cpu->recorder->bytes += record_end(event.cpu, event.field) + EVENT_FRAMING_SIZE;
}

void ftrace_switch(struct ftrace_cpu *cpu, enum prev_state state, const struct task *next)
{
	if (cpu->recorder->compact_sched) {
		struct compact_switch record = { .prev_state = state,
			                         .next_tid = next->tid,
			                         .next_prio = next->prio };
		memcpy(record.next_comm, next->comm, COMM_SIZE);
		record_struct(cpu, RECORD_SWITCH, &record, sizeof(record), COMPACT_SWITCH_SIZE);
		return;
	}
	struct event event = event_begin(cpu, EVENT_SCHED_SWITCH);
	wire_string(event.wire, SWITCH_PREV_COMM, cpu->current->comm);
	wire_varint(event.wire, SWITCH_PREV_PID, cpu->current->tid);
	wire_varint(event.wire, SWITCH_PREV_PRIO, cpu->current->prio);
	wire_varint(event.wire, SWITCH_PREV_STATE, state);
	wire_string(event.wire, SWITCH_NEXT_COMM, next->comm);
	wire_varint(event.wire, SWITCH_NEXT_PID, next->tid);
	wire_varint(event.wire, SWITCH_NEXT_PRIO, next->prio);
	event_end(event);
}

void ftrace_waking(struct ftrace_cpu *cpu, const struct task *task, uint32_t flags)
{
	if (cpu->recorder->compact_sched) {
		struct compact_waking record = { .tid = task->tid,
			                         .target_cpu = task->cpu,
			                         .prio = task->prio,
			                         .flags = flags };
		memcpy(record.comm, task->comm, COMM_SIZE);
		record_struct(cpu, RECORD_WAKING, &record, sizeof(record), COMPACT_WAKING_SIZE);
		return;
	}
	struct event event = event_begin(cpu, EVENT_SCHED_WAKING);
	wire_string(event.wire, WAKING_COMM, task->comm);
	wire_varint(event.wire, WAKING_PID, task->tid);
	wire_varint(event.wire, WAKING_PRIO, task->prio);
	wire_varint(event.wire, WAKING_SUCCESS, true);
	wire_varint(event.wire, WAKING_TARGET_CPU, task->cpu);
	event_end(event);
}

void ftrace_blocked_reason(struct ftrace_cpu *cpu, const struct task *task, uint32_t symbol)
{
	struct blocked_reason record = { cpu->current->tid, task->tid, symbol,
		                         kernel_symbols[symbol].io_wait };
	record_struct(cpu, RECORD_BLOCKED, &record, sizeof(record), BLOCKED_REASON_SIZE);
}

static void power_event(struct ftrace_cpu *cpu, uint32_t field, uint32_t target_cpu, uint32_t state)
{
	struct event event = event_begin(cpu, field);
	wire_varint(event.wire, POWER_STATE, state);
	wire_varint(event.wire, POWER_CPU, target_cpu);
	event_end(event);
}

void ftrace_cpu_idle(struct ftrace_cpu *cpu, uint32_t state)
{
	power_event(cpu, EVENT_CPU_IDLE, cpu->id, state);
}

void ftrace_cpu_frequency(struct ftrace_cpu *cpu, uint32_t target_cpu, uint32_t khz)
{
	power_event(cpu, EVENT_CPU_FREQUENCY, target_cpu, khz);
}

void ftrace_print(struct ftrace_cpu *cpu, const char *text)
{
	struct event event = event_begin(cpu, EVENT_PRINT);
	wire_string(event.wire, PRINT_BUF, text);
	event_end(event);
}

void ftrace_newtask(struct ftrace_cpu *cpu, const struct task *task)
{
	struct event event = event_begin(cpu, EVENT_TASK_NEWTASK);
	wire_varint(event.wire, NEWTASK_PID, task->tid);
	wire_string(event.wire, NEWTASK_COMM, task->comm);
	wire_varint(event.wire, NEWTASK_CLONE_FLAGS,
	            task->leader == task ? CLONE_FLAGS_OF_PROCESS : CLONE_FLAGS_OF_THREAD);
	wire_varint(event.wire, NEWTASK_OOM_SCORE, 0);
	event_end(event);
}

void ftrace_rename(struct ftrace_cpu *cpu, const char *old_comm)
{
	struct event event = event_begin(cpu, EVENT_TASK_RENAME);
	wire_varint(event.wire, RENAME_PID, cpu->current->tid);
	wire_string(event.wire, RENAME_OLD_COMM, old_comm);
	wire_string(event.wire, RENAME_NEW_COMM, cpu->current->comm);
	wire_varint(event.wire, RENAME_OOM_SCORE, 0);
	event_end(event);
}

void ftrace_exit(struct ftrace_cpu *cpu)
{
	struct event event = event_begin(cpu, EVENT_SCHED_PROCESS_EXIT);
	wire_string(event.wire, EXITED_COMM, cpu->current->comm);
	wire_varint(event.wire, EXITED_PID, cpu->current->tid);
	wire_varint(event.wire, EXITED_TGID, cpu->current->leader->tid);
	wire_varint(event.wire, EXITED_PRIO, cpu->current->prio);
	event_end(event);
}

void ftrace_free(struct ftrace_cpu *cpu, const struct task *task)
{
	struct event event = event_begin(cpu, EVENT_SCHED_PROCESS_FREE);
	wire_string(event.wire, FREED_COMM, task->comm);
	wire_varint(event.wire, FREED_PID, task->tid);
	wire_varint(event.wire, FREED_PRIO, task->prio);
	event_end(event);
}

void ftrace_gpu_frequency(struct ftrace_cpu *cpu, uint32_t khz)
{
	struct event event = event_begin(cpu, EVENT_GPU_FREQUENCY);
	wire_varint(event.wire, GPU_FREQUENCY_GPU, 0);
	wire_varint(event.wire, GPU_FREQUENCY_STATE, khz);
	event_end(event);
}

void ftrace_gpu_mem_total(struct ftrace_cpu *cpu, int32_t pid, uint64_t size)
{
	struct event event = event_begin(cpu, EVENT_GPU_MEM_TOTAL);
	wire_varint(event.wire, GPU_TOTAL_GPU, 0);
	wire_varint(event.wire, GPU_TOTAL_PID, pid);
	wire_varint(event.wire, GPU_TOTAL_SIZE, size);
	event_end(event);
}
