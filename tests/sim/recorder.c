#include "tests/sim/recorder.h"

#include <assert.h>

enum { PACKET_FRAMING_SIZE = 2 };

void recorder_init(struct recorder *recorder, uint32_t cpu_count)
{
	recorder->cpu_count = cpu_count;
	recorder->lane_count = 1 + cpu_count;
	recorder->lanes[0] = (struct lane){ .buffer = BUFFER_OF_SERVICE };
	for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
		*recorder_cpu_lane(recorder, cpu) =
			(struct lane){ .buffer = BUFFER_OF_FTRACE, .cpu = cpu };
}

void recorder_done(struct recorder *recorder)
{
	for (uint32_t i = 0; i < recorder->lane_count; i++)
		lane_done(&recorder->lanes[i]);
}

struct sequence sequence_of_service(struct recorder *recorder)
{
	return (struct sequence){
		.recorder = recorder,
		.lane = &recorder->lanes[0],
		.source = DATA_OF_SERVICE,
		.id = SERVICE_SEQUENCE_ID,
		.uid = TRACED_UID,
		.started = true,
	};
}

struct sequence sequence_of_producer(struct recorder *recorder, enum data_source source,
                                     int32_t pid, int32_t uid)
{
	assert(recorder->lane_count < ARRAY_SIZE(recorder->lanes));
	struct lane *lane = &recorder->lanes[recorder->lane_count++];
	*lane = (struct lane){ .buffer = BUFFER_OF_PRODUCERS };
	return (struct sequence){
		.recorder = recorder,
		.lane = lane,
		.source = source,
		.id = FTRACE_SEQUENCE_ID + recorder->lane_count - recorder->cpu_count - 1,
		.pid = pid,
		.uid = uid,
	};
}

bool sequence_take_clear(struct sequence *sequence)
{
	const struct recorder *recorder = sequence->recorder;
	if (recorder->now < sequence->next_clear)
		return false;
	int64_t periods = (recorder->now - recorder->start) / CLEAR_PERIOD;
	sequence->next_clear = recorder->start + (periods + 1) * CLEAR_PERIOD;
	return true;
}

struct wire *packet_begin_untimed(struct sequence *sequence)
{
	return lane_begin(sequence->lane, RECORD_PACKET, sequence->recorder->now);
}

struct wire *packet_begin(struct sequence *sequence, int64_t timestamp)
{
	struct wire *wire = packet_begin_untimed(sequence);
	wire_varint(wire, PACKET_TIMESTAMP, timestamp);
	return wire;
}

void packet_end(struct sequence *sequence)
{
	if (!selects_source(sequence->recorder->selection, sequence->source)) {
		lane_abandon(sequence->lane);
		return;
	}
	struct wire *wire = &sequence->lane->bytes;
	if (!sequence->started)
		wire_varint(wire, PACKET_FIRST_ON_SEQUENCE, true);
	sequence->started = true;
	wire_varint(wire, PACKET_TRUSTED_UID, sequence->uid);
	wire_varint(wire, PACKET_SEQUENCE_ID, sequence->id);
	if (sequence->pid)
		wire_varint(wire, PACKET_TRUSTED_PID, sequence->pid);
	sequence->recorder->bytes += lane_end(sequence->lane) + PACKET_FRAMING_SIZE;
}

void put_interned_string(struct wire *wire, uint32_t table, uint64_t iid, const char *string)
{
	size_t entry = wire_begin(wire, table);
	wire_varint(wire, ENTRY_IID, iid);
	wire_string(wire, ENTRY_STRING, string);
	wire_end(wire, entry);
}

void put_clock_reading(struct wire *wire, uint32_t clock_id, int64_t timestamp)
{
	size_t clock = wire_begin(wire, SNAPSHOT_CLOCKS);
	wire_varint(wire, SNAPSHOT_CLOCK_ID, clock_id);
	wire_varint(wire, SNAPSHOT_CLOCK_TIMESTAMP, timestamp);
	wire_end(wire, clock);
}
