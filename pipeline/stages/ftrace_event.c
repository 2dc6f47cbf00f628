/* FtraceEvent: one plain event of a bundle. */
#include "pipeline/stages/ftrace.h"
#include "pipeline/stages/levels.h"

enum event_field {
	EVENT_TIMESTAMP = 1,
	EVENT_PID = 2,
	SCHED_SWITCH = 4,
	CPU_FREQUENCY = 11,
	CPU_IDLE = 13,
	SCHED_BLOCKED_REASON = 18,
	SCHED_WAKING = 20,
	TASK_NEWTASK = 235,
	TASK_RENAME = 236,
	SCHED_PROCESS_FREE = 240,
	GPU_FREQUENCY = 332,
	GPU_MEM_TOTAL = 340,
	KGSL_GPU_FREQUENCY = 509,
	MAX_COUNTED_FIELD = 4096,
};

#define CLONE_AS_THREAD 0x10000

struct event {
	struct bundle *bundle;
	int64_t ts;
	uint32_t emitter;
	struct bytes bytes; /* of its payload */
	struct flat_message payload;
	struct lane *lane;
};

ALWAYS_INLINE bool read_fields(struct event *event, const char *layout)
{
	if (likely(wire_read_flat(event->bytes, event->bundle->end, layout, &event->payload)))
		return true;
	bundle_loss(event->bundle, STAT_ftrace_bundle_tokenizer_errors);
	return false;
}

ALWAYS_INLINE struct ftrace_fact *add_fact(struct event *event, enum ftrace_type type, uint64_t tid)
{
	event->lane = bundle_lane(event->bundle, FACT_FTRACE);
	struct ftrace_fact *fact = LANE_ADD(event->lane, ftrace_fact, event->ts);
	*fact = (struct ftrace_fact){ .ts = fact->ts,
		                      .ordinal = fact->ordinal,
		                      .type = type,
		                      .emitter = event->emitter,
		                      .tid = (uint32_t)tid };
	return fact;
}

ALWAYS_INLINE const struct text *name_at(struct event *event, unsigned number)
{
	if (!flat_has_bytes(&event->payload, number))
		return NULL;
	return pool_add_short(&event->lane->pool, flat_bytes(&event->payload, number),
	                      event->bundle->end);
}

static void read_switch(struct event *event)
{
	enum { PREV_COMM = 1, PREV_PID = 2, PREV_STATE = 4, NEXT_COMM, NEXT_PID, NEXT_PRIO };
	if (!read_fields(event, "sibisib"))
		return;
	const uint64_t *value = event->payload.value;
	struct ftrace_fact *fact = add_fact(event, FTRACE_SWITCH, value[NEXT_PID]);
	fact->emitter = (uint32_t)value[PREV_PID];
	fact->priority = (int32_t)value[NEXT_PRIO];
	fact->value = (int64_t)(value[PREV_STATE] & TASK_STATE_MASK);
	fact->name = name_at(event, NEXT_COMM);
	fact->other_name = name_at(event, PREV_COMM);
}

static void read_waking(struct event *event)
{
	enum { COMM = 1, PID, PRIO };
	if (!read_fields(event, "sibbb"))
		return;
	struct ftrace_fact *fact = add_fact(event, FTRACE_WAKING, event->payload.value[PID]);
	fact->priority = (int32_t)event->payload.value[PRIO];
	fact->name = name_at(event, COMM);
}

static void read_blocked_reason(struct event *event)
{
	enum { PID = 1, CALLER, IO_WAIT };
	if (!read_fields(event, "iib"))
		return;
	const uint64_t *value = event->payload.value;
	struct packet packet = *event->bundle->packet;
	packet.ts = event->ts;
	/* Without symbolization the caller is an address, which no definition will follow. */
	const struct name *symbol =
		value[CALLER] <= UINT32_MAX
			? packet_use_name(&packet, &packet.sequence->interned, NAMES_KERNEL_SYMBOL,
	                                  value[CALLER])
			: names_find(&packet.sequence->interned, NAMES_KERNEL_SYMBOL,
	                             (uint32_t)value[CALLER]);
	struct ftrace_fact *fact = add_fact(event, FTRACE_BLOCKED, value[PID]);
	fact->value = value[IO_WAIT] != 0;
	fact->other_name = symbol ? pool_add_text(&event->lane->pool, symbol->parts[0]) : NULL;
}

static void read_newtask(struct event *event)
{
	enum { PID = 1, COMM, CLONE_FLAGS };
	if (!read_fields(event, "nsn"))
		return;
	bool is_thread = event->payload.value[CLONE_FLAGS] & CLONE_AS_THREAD;
	struct ftrace_fact *fact =
		add_fact(event, is_thread ? FTRACE_NEW_THREAD : FTRACE_NEW_PROCESS,
	                 event->payload.value[PID]);
	fact->name = name_at(event, COMM);
}

static void read_rename(struct event *event)
{
	enum { PID = 1, NEW_COMM = 3 };
	if (!read_fields(event, "nss"))
		return;
	struct ftrace_fact *fact = add_fact(event, FTRACE_RENAME, event->payload.value[PID]);
	fact->name = name_at(event, NEW_COMM);
}

static void read_free(struct event *event)
{
	enum { PID = 2 };
	if (!read_fields(event, "sn"))
		return;
	add_fact(event, FTRACE_FREE, event->payload.value[PID]);
}

ALWAYS_INLINE void add_sample(struct event *event, enum counter_type type, uint64_t unit,
                              uint32_t pid, uint64_t value)
{
	/* Like any event, it shows that its emitter exists. The idle thread always does. */
	if (pid)
		add_fact(event, FTRACE_GPU_MEMORY, pid);
	else if (event->emitter)
		add_fact(event, FTRACE_OTHER, 0);
	enum fact_kind kind =
		type == COUNTER_CPU_FREQUENCY ? FACT_FTRACE_FREQUENCY : FACT_FTRACE_COUNTER;
	add_level(event->bundle->packet, bundle_lane(event->bundle, kind), event->ts,
	          (struct level){ type, (uint32_t)unit, pid, value });
}

static void read_cpu_frequency(struct event *event)
{
	enum { STATE = 1, CPU };
	if (!read_fields(event, "nn"))
		return;
	const uint64_t *value = event->payload.value;
	add_sample(event, COUNTER_CPU_FREQUENCY, value[CPU], 0, (uint32_t)value[STATE]);
}

static void read_cpu_idle(struct event *event)
{
	enum { STATE = 1, CPU };
	if (!read_fields(event, "nb"))
		return;
	const uint64_t *value = event->payload.value;
	add_sample(event, COUNTER_CPU_IDLE, value[CPU], 0, (uint32_t)value[STATE]);
}

static void read_gpu_frequency(struct event *event)
{
	enum { GPU = 1, KHZ };
	if (!read_fields(event, "nn"))
		return;
	const uint64_t *value = event->payload.value;
	add_sample(event, COUNTER_GPU_FREQUENCY, value[GPU], 0, (uint32_t)value[KHZ]);
}

static void read_kgsl_frequency(struct event *event)
{
	enum { KHZ = 1, GPU };
	if (!read_fields(event, "nn"))
		return;
	const uint64_t *value = event->payload.value;
	add_sample(event, COUNTER_GPU_FREQUENCY, value[GPU], 0, (uint32_t)value[KHZ]);
}

static void read_gpu_memory(struct event *event)
{
	enum { GPU = 1, PID, SIZE };
	if (!read_fields(event, "nnn"))
		return;
	const uint64_t *value = event->payload.value;
	add_sample(event, COUNTER_GPU_MEMORY, value[GPU], (uint32_t)value[PID], value[SIZE]);
}

static void read_other(struct event *event, uint32_t number)
{
	struct mark mark = { FTRACE_OTHER, 0 };
	if (!ftrace_read_mark(number, event->bytes, &mark))
		++*output_stat(event->bundle->packet->output, STAT_ftrace_events_unread,
		               MIN(number, MAX_COUNTED_FIELD));
	add_fact(event, mark.type, mark.pid);
}

static void (*const readers[])(struct event *) = {
	[SCHED_SWITCH] = read_switch,
	[SCHED_WAKING] = read_waking,
	[CPU_IDLE] = read_cpu_idle,
	[CPU_FREQUENCY] = read_cpu_frequency,
	[SCHED_BLOCKED_REASON] = read_blocked_reason,
	[TASK_NEWTASK] = read_newtask,
	[TASK_RENAME] = read_rename,
	[SCHED_PROCESS_FREE] = read_free,
	[GPU_FREQUENCY] = read_gpu_frequency,
	[GPU_MEM_TOTAL] = read_gpu_memory,
	[KGSL_GPU_FREQUENCY] = read_kgsl_frequency,
};

struct event_head {
	uint64_t timestamp, emitter;
	struct field payload;
};

/* As Perfetto writes it: the time, the pid, and a short payload. */
ALWAYS_INLINE bool read_usual_head(struct bytes bytes, struct event_head *head)
{
	uint64_t tag;
	if (!wire_take_expected(&bytes, bytes.end, EVENT_TIMESTAMP, 'n', &head->timestamp) ||
	    !wire_take_expected(&bytes, bytes.end, EVENT_PID, 'i', &head->emitter) ||
	    bytes_size(bytes) < 3)
		return false;
	/* The tag takes one byte or two, in no order that could be predicted. */
	size_t is_long = bytes.at[0] >> 7;
	tag = (bytes.at[0] & 0x7f) | (bytes.at[1] & -is_long) << 7;
	const uint8_t *payload = bytes.at + is_long + 2;
	head->payload.number = (uint32_t)(tag >> 3);
	head->payload.bytes = (struct bytes){ payload, bytes.end };
	return (tag & (1 << 14 | 7)) == WIRE_BYTES && tag >= 8 && payload[-1] < 0x80 &&
	       payload[-1] == bytes.end - payload;
}

static bool read_any_head(struct bytes bytes, struct event_head *head)
{
	bool has_timestamp = false;
	bool has_emitter = false;
	*head = (struct event_head){ 0 };
	for (struct field field; wire_take(&bytes, &field);) {
		if (field.type == WIRE_BYTES) {
			head->payload = field;
		} else if (field.number == EVENT_TIMESTAMP) {
			head->timestamp = field.value;
			has_timestamp = true;
		} else if (field.number == EVENT_PID) {
			head->emitter = field.value;
			has_emitter = true;
		}
	}
	return bytes_size(bytes) == 0 && has_timestamp && has_emitter && head->payload.number;
}

ALWAYS_INLINE void read_payload(struct event *event, const struct event_head *head)
{
	uint32_t number = head->payload.number;
	event->emitter = (uint32_t)head->emitter;
	event->bytes.at = head->payload.bytes.at;
	event->bytes.end = head->payload.bytes.end;
	if (!bundle_time(event->bundle, head->timestamp, &event->ts))
		return;
	if (number < ARRAY_SIZE(readers) && readers[number])
		readers[number](event);
	else
		read_other(event, number);
}

static void read_unusual_event(struct event *event, struct bytes bytes)
{
	struct event_head head;
	if (read_any_head(bytes, &head))
		read_payload(event, &head);
	else
		bundle_loss(event->bundle, STAT_ftrace_bundle_tokenizer_errors);
}

void ftrace_read_events(struct bundle *bundle, struct bytes bytes, struct bytes *rest)
{
	struct event event;
	struct bytes left = *rest;
	event.bundle = bundle;
	do {
		struct event_head head;
		if (likely(read_usual_head(bytes, &head)))
			read_payload(&event, &head);
		else
			read_unusual_event(&event, bytes);
	} while (wire_take_short(&left, BUNDLE_EVENT, &bytes));
	*rest = left;
}
