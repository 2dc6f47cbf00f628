#include "pipeline/decode/packet.h"

#include "pipeline/decode/sequences.h"

#define MAX_GPUS 1024

void *packet_unpack(struct packet *packet, const ProtobufCMessageDescriptor *schema,
                    struct bytes bytes)
{
	void *message = unpack_message(&packet->trace->unpacker, schema, bytes);
	if (!message)
		packet_loss(packet, STAT_packet_malformed);
	return message;
}

void packet_add_snapshot(struct packet *packet, const struct clock_reading *readings, size_t count)
{
	uint32_t trace_clock = packet->machine->index == 0 ? packet->trace->clock : 0;
	if (count > MAX_SNAPSHOT_CLOCKS ||
	    !clocks_add_snapshot(&packet->sequence->clocks, readings, count, trace_clock))
		packet_count(packet, STAT_invalid_clock_snapshots);
}

/* A trace that names no clock, and links none to its own, is taken to be in BOOTTIME. */
static void fix_trace_clock(struct trace *trace)
{
	int64_t probe = 0;
	if (trace->clock == CLOCK_ID_TRACE_FILE &&
	    !clocks_convert(&trace->machines[0]->clocks, CLOCK_ID_BOOTTIME, trace->clock, &probe))
		trace->clock = CLOCK_ID_BOOTTIME;
	trace->clock_is_fixed = true;
}

static bool convert_through(struct packet *packet, uint32_t clock, uint32_t bridge, int64_t offset,
                            int64_t *ns)
{
	struct trace *trace = packet->trace;
	int64_t time = *ns;
	if (!clocks_convert(&packet->sequence->clocks, clock, bridge, &time))
		return false;
	time = wrapping_sub(time, offset);
	if (!clocks_convert(&trace->machines[0]->clocks, bridge, trace->clock, &time))
		return false;
	*ns = time;
	return true;
}

bool packet_convert(struct packet *packet, uint32_t clock, int64_t *ns)
{
	const struct machine *machine = packet->machine;
	if (packet_clock_is_trace_clock(packet, clock))
		return true;
	if (machine->index == 0)
		return clocks_convert(&packet->sequence->clocks, clock, packet->trace->clock, ns);
	/* Another machine's time comes by a measured offset, else by taking a clock as shared. */
	if (machine->has_boottime_offset)
		return convert_through(packet, clock, CLOCK_ID_BOOTTIME, machine->boottime_offset,
		                       ns);
	return convert_through(packet, clock, CLOCK_ID_REALTIME, 0, ns) ||
	       convert_through(packet, clock, CLOCK_ID_BOOTTIME, 0, ns);
}

bool packet_clock_is_trace_clock(struct packet *packet, uint32_t clock)
{
	if (unlikely(!packet->trace->clock_is_fixed))
		fix_trace_clock(packet->trace);
	return packet->machine->index == 0 && clock == packet->trace->clock;
}

struct loss_fact packet_describe_loss(const struct packet *packet)
{
	int64_t ts = packet->ts > 0 && is_real_time(packet->ts) ? packet->ts
	                                                        : packet->sequence->latest_event_ts;
	return (struct loss_fact){ .ts = ts > 0 ? ts : packet->trace->latest_ts,
		                   .machine = packet->machine->index,
		                   .sequence = packet->sequence->id,
		                   .cpu = NULL_INT,
		                   .offset = packet->envelope->offset,
		                   .size = (int64_t)bytes_size(packet->envelope->bytes),
		                   .count = 1 };
}

void packet_loss(struct packet *packet, enum stat_id cause)
{
	output_loss(packet->output, cause, NULL_INT, packet_describe_loss(packet));
}

struct name *packet_use_name(struct packet *packet, struct names *names, enum name_table table,
                             uint64_t iid)
{
	static _Thread_local struct name nameless;
	if (unlikely(names_size(names) > MAX_NAMES_SIZE) && !names_find(names, table, iid)) {
		nameless = (struct name){ .early_uses = 1 };
		return &nameless;
	}
	return names_use(names, table, iid, packet->ts);
}

struct name *packet_interned(struct packet *packet, enum name_table table, uint64_t iid)
{
	struct name *name = packet_use_name(packet, &packet->sequence->interned, table, iid);
	if (unlikely(name->early_uses))
		packet_count(packet, STAT_interned_data_tokenizer_errors);
	return name;
}

int64_t packet_define_name(struct packet *packet, struct names *names, const struct name *name)
{
	if (names_size(names) <= MAX_NAMES_SIZE)
		return names_define(names, packet->output, name);
	packet_loss(packet, STAT_interned_data_limit_exceeded);
	return 0;
}

struct cpu_row *packet_mention_cpu(struct packet *packet, uint32_t cpu)
{
	const int64_t *key = KEY(unique_cpu(packet->machine->index, cpu));
	struct cpu_row *row = map_find(&packet->output->sheets[SHEET_CPU], key);
	if (!row) {
		row = map_get_nullable(output_edit_sheet(packet->output, SHEET_CPU), key);
		row->cpu = cpu;
		row->cluster_id = 0;
		row->machine_id = packet->machine->index;
	}
	return row;
}

struct gpu_row *packet_edit_gpu(struct packet *packet, uint32_t gpu)
{
	struct map *gpus = output_edit_sheet(packet->output, SHEET_GPU);
	const int64_t *key = KEY(unique_gpu(packet->machine->index, gpu));
	packet->machine->known_gpu = gpu;
	if (gpus->count >= MAX_GPUS && !map_find(gpus, key)) {
		packet_loss(packet, STAT_definition_limit_exceeded);
		return NULL;
	}
	struct gpu_row *row = map_get_nullable(gpus, key);
	row->gpu = gpu;
	row->machine_id = packet->machine->index;
	return row;
}
