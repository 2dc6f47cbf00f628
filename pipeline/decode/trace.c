#include "pipeline/decode/trace.h"

#include <stdlib.h>

#include "pipeline/decode/sequences.h"
#include "pipeline/decode/stage.h"
#include "proto/trace.pb-c.h"

#define TRIM_INTERVAL (8 * MIB)
#define MAX_HELD_SIZE (16 * MIB)
#define MAX_COUNTED_FIELD 4096

/* traced sets the plain flag on every sequence's first packet, whether or not anything was lost. */
#define DROPPED_FOR_NO_STATED_REASON 1

struct trace *trace_new(struct sink *sink)
{
	struct trace *trace = xcalloc(1, sizeof(*trace));
	output_init(&trace->output, sink);
	trace_init_sequences(trace);
	trace->clock = CLOCK_ID_TRACE_FILE;
	return trace;
}

void trace_free(struct trace *trace)
{
	if (!trace)
		return;
	output_done(&trace->output);
	trace_free_sequences(trace);
	unpacker_done(&trace->unpacker);
	pool_done(&trace->scratch_pool);
	buffer_done(&trace->scratch);
	free(trace);
}

static struct packet packet_of(struct trace *trace, struct sequence *sequence,
                               const struct envelope *envelope)
{
	return (struct packet){ trace, &trace->output, sequence->machine, sequence, envelope, 0 };
}

static void intern_entry(struct packet *packet, const struct field *field)
{
	const struct interner *interner = interner_for_field(field->number);
	const Pb__InternedString *entry =
		interner ? packet_unpack(packet, interner->schema, field->bytes) : NULL;
	struct names *names = &packet->sequence->interned;
	if (!entry || !entry->has_iid || names_find(names, field->number, entry->iid))
		return;
	struct name name = { .table = field->number, .iid = (int64_t)entry->iid };
	if (names_size(names) <= MAX_NAMES_SIZE)
		interner->compile(packet, entry, &name, &packet->trace->scratch_pool);
	int64_t early_uses = packet_define_name(packet, names, &name);
	if (early_uses && field->number != NAMES_CONTEXT)
		*output_stat(packet->output, STAT_interned_data_tokenizer_errors, NULL_INT) -=
			early_uses;
}

static void intern(struct packet *packet, struct bytes data)
{
	if (!packet->sequence->valid) {
		packet_count(packet, STAT_interned_data_skipped_incremental_state_invalid);
		return;
	}
	/* Kernels use other entries, so they go second. */
	struct field field;
	struct bytes rest;
	for (int kernels = 0; kernels < 2; kernels++)
		for (rest = data; wire_take(&rest, &field);)
			if (field.type == WIRE_BYTES &&
			    (field.number == NAMES_COMPUTE_KERNEL) == kernels)
				intern_entry(packet, &field);
	if (bytes_size(rest))
		packet_loss(packet, STAT_packet_malformed);
}

static void update_sequence(struct packet *packet)
{
	const struct envelope *envelope = packet->envelope;
	struct sequence *sequence = packet->sequence;
	if (envelope->clears_state) {
		sequence->valid = true;
		sequence->default_clock = 0;
		names_reset(&sequence->interned, ++packet->trace->n_scopes);
	} else if (envelope->previous_dropped) {
		sequence->valid = false;
	}
	for (size_t i = 0; i < envelope->n_payloads; i++) {
		const struct payload *payload = &envelope->payloads[i];
		if (payload->field == PACKET_INTERNED_DATA) {
			intern(packet, payload->bytes);
		} else if (payload->field == PACKET_DEFAULTS) {
			const Pb__PacketDefaults *defaults = packet_unpack(
				packet, &pb__packet_defaults__descriptor, payload->bytes);
			sequence->default_clock = defaults ? defaults->clock_id : 0;
		}
	}
}

/* 0 if nothing names one. */
static uint32_t clock_of(const struct packet *packet)
{
	if (packet->envelope->clock_id)
		return packet->envelope->clock_id;
	if (packet->sequence->default_clock)
		return packet->sequence->default_clock;
	if (packet->machine->default_clock)
		return packet->machine->default_clock;
	return packet->trace->machines[0]->default_clock;
}

/* Returns false if the packet's clock is not linked to the trace's yet. */
static bool set_time(struct packet *packet)
{
	const struct envelope *envelope = packet->envelope;
	struct sequence *sequence = packet->sequence;
	uint32_t clock = clock_of(packet);
	int64_t ts = envelope->has_timestamp ? (int64_t)envelope->timestamp : sequence->latest_ts;
	if (envelope->has_timestamp && clock && !packet_clock_is_trace_clock(packet, clock)) {
		int64_t reading = ts = clocks_read(&sequence->clocks, clock, envelope->timestamp);
		if (!packet_convert(packet, clock, &ts))
			return false;
		clocks_advance(&sequence->clocks, clock, reading);
	}
	packet->ts = ts;
	if (is_real_time(ts)) {
		sequence->latest_ts = MAX(sequence->latest_ts, ts);
		sequence->latest_event_ts = MAX(sequence->latest_event_ts, ts);
	}
	return true;
}

/* Held payloads: | offset | index in its packet | clock | the packet, sized | ..., in varints. The
 * clock is kept because the sequence's defaults may change meanwhile. */
static void hold(struct packet *packet, size_t index)
{
	struct trace *trace = packet->trace;
	struct sequence *sequence = packet->sequence;
	if (trace->held_size + bytes_size(packet->envelope->bytes) > MAX_HELD_SIZE) {
		packet_loss(packet, STAT_clock_sync_failure);
		return;
	}
	if (sequence->held.size == 0)
		sequence->held_at_version = clocks_version(&sequence->clocks);
	trace->held_size -= sequence->held.size;
	buffer_put_varint(&sequence->held, (uint64_t)packet->envelope->offset);
	buffer_put_varint(&sequence->held, index);
	buffer_put_varint(&sequence->held, clock_of(packet));
	buffer_put_sized(&sequence->held, packet->envelope->bytes);
	trace->held_size += sequence->held.size;
}

/* Returns false if the payload has to wait for a snapshot. */
static bool run_stage(struct packet *packet, const struct stage *stage, struct bytes payload,
                      bool has_time)
{
	if (stage->timing == TIMED_STAGE && !has_time)
		return false;
	if (stage->timing == TIMED_STAGE && packet->ts < 0) {
		packet_loss(packet, STAT_trace_sorter_negative_timestamp_dropped);
		return true;
	}
	if (stage->read_wire)
		return stage->read_wire(packet, payload);
	const void *message = packet_unpack(packet, stage->schema, payload);
	if (message)
		stage->read(packet, message);
	return true;
}

static void end_packet(struct packet *packet)
{
	struct trace *trace = packet->trace;
	trace->latest_ts = MAX(trace->latest_ts, packet->sequence->latest_event_ts);
	/* What a stage spelt out from interned strings takes memory as its packet does. */
	trace->undrained += trace->scratch.size;
	trace->untrimmed += trace->scratch.size;
	trace->scratch.size = 0;
	arena_reset(&trace->unpacker.messages);
	if (trace->scratch_pool.count)
		pool_done(&trace->scratch_pool);
}

static void retry_held(struct trace *trace, struct sequence *sequence, bool last_chance)
{
	struct buffer held = sequence->held;
	sequence->held = (struct buffer){ 0 };
	trace->held_size -= held.size;
	struct bytes rest = buffer_bytes(&held);
	uint64_t offset;
	uint64_t index;
	uint64_t clock;
	struct bytes bytes;
	struct envelope envelope;
	while (bytes_take_varint(&rest, &offset) && bytes_take_varint(&rest, &index) &&
	       bytes_take_varint(&rest, &clock) && bytes_take_sized(&rest, &bytes) &&
	       envelope_parse(&envelope, bytes, (int64_t)offset)) {
		envelope.clock_id = (uint32_t)clock;
		struct packet packet = packet_of(trace, sequence, &envelope);
		const struct payload *payload = &envelope.payloads[index];
		const struct stage *stage = stage_for_field(payload->field);
		bool has_time = stage->timing == TIMED_STAGE && set_time(&packet);
		if (!run_stage(&packet, stage, payload->bytes, has_time)) {
			if (last_chance)
				packet_loss(&packet, STAT_clock_sync_failure);
			else
				hold(&packet, index);
		}
		end_packet(&packet);
	}
	buffer_done(&held);
}

static void retry_if_linked_anew(struct trace *trace, struct sequence *sequence)
{
	if (sequence->held.size && sequence->held_at_version != clocks_version(&sequence->clocks))
		retry_held(trace, sequence, false);
}

static bool is_sequence_state(uint32_t field)
{
	return field == PACKET_INTERNED_DATA || field == PACKET_DEFAULTS ||
	       field == PACKET_SYNC_MARKER;
}

static void run_stages(struct packet *packet)
{
	const struct envelope *envelope = packet->envelope;
	const struct stage *stages[MAX_PAYLOADS];
	size_t n_payloads = envelope->n_payloads;
	bool from_service = false;
	for (size_t i = 0; i < n_payloads; i++) {
		stages[i] = stage_for_field(envelope->payloads[i].field);
		from_service |= stages[i] && stages[i]->timing == SERVICE_STAGE;
	}
	if (!from_service && envelope->needs_state && !packet->sequence->valid) {
		packet_loss(packet, STAT_packet_skipped_seq_needs_incremental_state_invalid);
		return;
	}
	bool has_time = !from_service && set_time(packet);
	for (size_t i = 0; i < n_payloads; i++) {
		const struct payload *payload = &envelope->payloads[i];
		if (!stages[i]) {
			if (!is_sequence_state(payload->field))
				++*output_stat(packet->output, STAT_packets_unread,
				               MIN(payload->field, MAX_COUNTED_FIELD));
			continue;
		}
		packet->trace->packets_read[payload->field]++;
		if (from_service && !has_time && stages[i]->timing == TIMED_STAGE)
			has_time = set_time(packet);
		if (!run_stage(packet, stages[i], payload->bytes, has_time))
			hold(packet, i);
	}
}

/* What was lost lies between the sequence's last event before the gap and its latest now. */
static void record_gap(struct packet *packet, int64_t before)
{
	struct loss_fact loss = packet_describe_loss(packet);
	if (before > 0) {
		loss.dur = packet->sequence->latest_event_ts - before;
		loss.ts = before;
	}
	loss.size = loss.count = NULL_INT;
	output_loss(packet->output, STAT_previous_packet_dropped, NULL_INT, loss);
}

static void forget_sequence(struct trace *trace, struct sequence *sequence)
{
	retry_held(trace, sequence, true);
	if (!sequence->interned.map.count && !sequence->lasting.map.count)
		return;
	struct packet packet = packet_of(trace, sequence, &(struct envelope){ .offset = NULL_INT });
	struct loss_fact loss = packet_describe_loss(&packet);
	loss.size = NULL_INT;
	output_loss(&trace->output, STAT_sequence_evicted, NULL_INT, loss);
}

static void add_to_sequence(struct trace *trace, struct machine *machine,
                            const struct envelope *envelope)
{
	struct sequence *sequence = trace_sequence(trace, machine, envelope->sequence_id);
	struct packet packet = packet_of(trace, sequence, envelope);
	uint32_t shared_version = machine->shared_clocks.version;
	int64_t before = sequence->latest_event_ts;
	bool follows_gap =
		envelope->has_sequence_id && envelope->previous_dropped &&
		(sequence->last_used || envelope->previous_dropped != DROPPED_FOR_NO_STATED_REASON);
	sequence->last_used = trace->output.progress.packets;
	if (envelope->has_sequence_id)
		update_sequence(&packet);
	run_stages(&packet);
	if (unlikely(follows_gap))
		record_gap(&packet, before);
	end_packet(&packet);

	if (likely(trace->held_size == 0))
		return;
	retry_if_linked_anew(trace, sequence);
	const struct sequence_entry *entry;
	if (machine->shared_clocks.version != shared_version)
		MAP_FOREACH(entry, &trace->sequences)
			retry_if_linked_anew(trace, entry->sequence);
}

void trace_add_packet(struct trace *trace, const struct envelope *envelope)
{
	struct output *output = &trace->output;
	size_t size = bytes_size(envelope->bytes);
	output->progress.packets++;
	if (envelope->n_payloads == 1 && envelope->payloads[0].field == PACKET_SYNC_MARKER &&
	    trace->n_machines == 0)
		return;
	struct machine *machine = trace_machine(trace, envelope);
	if (machine)
		add_to_sequence(trace, machine, envelope);
	else
		trace_skip(trace, STAT_machine_limit_exceeded, envelope->offset, (int64_t)size);

	trace->untrimmed += size;
	if (trace->untrimmed >= TRIM_INTERVAL || trace->sequences.count >= MAX_SEQUENCES) {
		trace->untrimmed = 0;
		trace_trim_sequences(trace, forget_sequence);
		output_trim_sheets(output);
	}
	trace->undrained += size;
	if (trace->undrained >= output->allowance.input ||
	    output->buffered > output->allowance.buffered)
		trace_drain(trace);
}

void trace_skip(struct trace *trace, enum stat_id cause, int64_t offset, int64_t size)
{
	if (!stat_is_loss(cause)) {
		++*output_stat(&trace->output, cause, NULL_INT);
		return;
	}
	output_loss(&trace->output, cause, NULL_INT,
	            (struct loss_fact){ .ts = trace->latest_ts,
	                                .machine = NULL_INT,
	                                .sequence = NULL_INT,
	                                .cpu = NULL_INT,
	                                .offset = offset,
	                                .size = size,
	                                .count = cause == STAT_junk_skipped ? NULL_INT : 1 });
}

int64_t trace_cpus_reported_until(const struct trace *trace)
{
	int64_t until = INT64_MAX;
	for (size_t i = 0; i < trace->n_machines; i++)
		for (size_t cpu = 0; cpu < trace->machines[i]->n_cpus; cpu++)
			if (trace->machines[i]->cpus[cpu].latest_ts > 0)
				until = MIN(until, trace->machines[i]->cpus[cpu].latest_ts);
	return until == INT64_MAX ? NULL_INT : until;
}

void trace_drain(struct trace *trace)
{
	for (size_t field = 0; field < PACKET_FIELD_LIMIT; field++)
		if (trace->packets_read[field])
			*output_stat(&trace->output, STAT_packets_read, (int64_t)field) =
				trace->packets_read[field];
	trace->output.progress.cpus_reported_until = trace_cpus_reported_until(trace);
	trace->undrained = 0;
	output_drain(&trace->output);
}

void trace_finish(struct trace *trace)
{
	const struct sequence_entry *entry;
	MAP_FOREACH(entry, &trace->sequences)
		retry_held(trace, entry->sequence, true);
	trace_drain(trace);
}
