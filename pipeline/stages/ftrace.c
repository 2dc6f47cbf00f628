/* FtraceEventBundle: one CPU's events for a stretch of time. */
#include "pipeline/stages/ftrace.h"

#include "pipeline/stages/metadata.h"
#include "pipeline/stages/stages.h"

enum { FTRACE_CLOCK_BOOT = 0, FTRACE_CLOCK_GLOBAL = 2, FTRACE_CLOCK_LOCAL, FTRACE_CLOCK_MONO_RAW };

struct header {
	uint64_t value[BUNDLE_FIELD_LIMIT];
	bool has[BUNDLE_FIELD_LIMIT];
};

void bundle_loss(struct bundle *bundle, enum stat_id cause)
{
	struct loss_fact loss = packet_describe_loss(bundle->packet);
	loss.cpu = bundle->cpu;
	if (bundle->last_ts > 0)
		loss.ts = bundle->last_ts;
	output_loss(bundle->packet->output, cause, NULL_INT, loss);
}

void ftrace_update_thresholds(struct packet *packet)
{
	const struct machine *machine = packet->machine;
	int64_t start = machine->preserves_ftrace_buffer ? 0 : machine->tracing_started;
	int64_t whole = MAX(start, machine->latest_cpu_start);
	struct machine_row *row = edit_machine(packet);
	if (row->ftrace_start != start || row->ftrace_whole != whole)
		output_recheck(packet->output, FACT_RECHECK_ALL, 0);
	row->ftrace_start = start;
	row->ftrace_whole = whole;
}

static bool read_header(struct bytes bundle, struct header *header)
{
	struct field field;
	for (;;) {
		while (wire_take_short(&bundle, BUNDLE_EVENT, &field.bytes))
			continue;
		if (!wire_take(&bundle, &field))
			return bytes_size(bundle) == 0;
		if (field.type == WIRE_VARINT && field.number < BUNDLE_FIELD_LIMIT) {
			header->value[field.number] = field.value;
			header->has[field.number] = true;
		}
	}
}

/* 0 if the bundle's clock is unknown. */
static uint32_t clock_of(const struct header *header)
{
	switch (header->value[BUNDLE_CLOCK]) {
	case FTRACE_CLOCK_BOOT:
		return CLOCK_ID_BOOTTIME;
	case FTRACE_CLOCK_GLOBAL:
	case FTRACE_CLOCK_LOCAL:
		return FIRST_SEQUENCE_CLOCK;
	case FTRACE_CLOCK_MONO_RAW:
		return CLOCK_ID_MONOTONIC_RAW;
	default:
		return 0;
	}
}

static void add_snapshot(struct bundle *bundle, const struct header *header)
{
	struct packet *packet = bundle->packet;
	uint64_t reading = header->value[BUNDLE_FTRACE_TIMESTAMP];
	if (bundle->clock == CLOCK_ID_BOOTTIME || !header->has[BUNDLE_FTRACE_TIMESTAMP] ||
	    !header->has[BUNDLE_BOOT_TIMESTAMP] ||
	    reading == packet->sequence->last_ftrace_snapshot)
		return;
	packet->sequence->last_ftrace_snapshot = reading;
	const struct clock_reading readings[] = {
		{ .id = bundle->clock, .value = reading },
		{ .id = CLOCK_ID_BOOTTIME, .value = header->value[BUNDLE_BOOT_TIMESTAMP] },
	};
	packet_add_snapshot(packet, readings, ARRAY_SIZE(readings));
}

/* After a ring buffer has wrapped, a CPU's first bundle says from when its data is whole. */
static void start_cpu(struct bundle *bundle, const struct header *header)
{
	struct machine *machine = bundle->packet->machine;
	machine->cpus[bundle->cpu].seen = true;
	machine->n_cpus = MAX(machine->n_cpus, bundle->cpu + 1);
	packet_mention_cpu(bundle->packet, bundle->cpu);
	int field = header->has[BUNDLE_PREVIOUS_END] ? BUNDLE_PREVIOUS_END : BUNDLE_LAST_READ;
	int64_t start = (int64_t)header->value[field];
	if (start != 0 && packet_convert(bundle->packet, bundle->clock, &start)) {
		machine->latest_cpu_start = MAX(machine->latest_cpu_start, start);
		ftrace_update_thresholds(bundle->packet);
	}
}

/* The kernel overwrote events between this CPU's last bundle and this one. */
static void record_lost_events(struct bundle *bundle, int64_t previous_ts)
{
	struct loss_fact loss = packet_describe_loss(bundle->packet);
	int64_t resumed = bundle->first_ts != INT64_MAX ? bundle->first_ts : previous_ts;
	loss.ts = previous_ts > 0 ? MIN(previous_ts, resumed) : resumed;
	loss.dur = resumed - loss.ts;
	loss.cpu = bundle->cpu;
	loss.size = loss.count = NULL_INT;
	output_loss(bundle->packet->output, STAT_ftrace_cpu_has_data_loss, bundle->cpu, loss);
}

static bool read_bundle(struct packet *packet, struct bytes payload)
{
	struct header header = { 0 };
	if (!read_header(payload, &header)) {
		packet_loss(packet, STAT_packet_malformed);
		return true;
	}
	struct bundle bundle = { .packet = packet,
		                 .end = payload.end,
		                 .cpu = (uint32_t)header.value[BUNDLE_CPU],
		                 .clock = clock_of(&header),
		                 .first_ts = INT64_MAX };
	if (!header.has[BUNDLE_CPU] || bundle.cpu >= MAX_SOURCES || !bundle.clock) {
		packet_loss(packet, STAT_ftrace_bundle_tokenizer_errors);
		return true;
	}
	add_snapshot(&bundle, &header);
	bundle.needs_conversion = !packet_clock_is_trace_clock(packet, bundle.clock);
	if (!packet_convert(packet, bundle.clock, &(int64_t){ 0 }))
		return false;

	struct ftrace_cpu *cpu = &packet->machine->cpus[bundle.cpu];
	if (!cpu->seen)
		start_cpu(&bundle, &header);
	struct field field;
	while (wire_take(&payload, &field)) {
		if (field.number == BUNDLE_EVENT)
			ftrace_read_events(&bundle, field.bytes, &payload);
		else if (field.number == BUNDLE_COMPACT_SCHED)
			ftrace_read_compact(&bundle, field.bytes);
	}
	if (header.value[BUNDLE_LOST_EVENTS])
		record_lost_events(&bundle, cpu->latest_ts);
	cpu->latest_ts = MAX(cpu->latest_ts, bundle.last_ts);
	packet->sequence->latest_event_ts = MAX(packet->sequence->latest_event_ts, bundle.last_ts);
	return true;
}

const struct stage ftrace_stage = { .timing = UNTIMED_STAGE, .read_wire = read_bundle };
