#include "tests/sim/counters.h"

#define SAMPLE_PERIOD (4 * MS)

enum unit {
	UNIT_NONE = 0,
	UNIT_BYTE = 7,
	UNIT_HERTZ = 13,
	UNIT_SECOND = 22,
	UNIT_VERTEX = 25,
	UNIT_PIXEL = 26,
	UNIT_TRIANGLE = 27,
	UNIT_PERCENT = 37,
	UNIT_INSTRUCTION = 40,
};

enum behaviour {
	CLOCK,       /* an integer that seldom changes */
	UTILIZATION, /* a double */
	COUNT,       /* an integer that follows the load */
	RARE_COUNT,  /* the same, but mostly 0 */
	RATE,        /* a double that follows the load, per second */
	SHARE,       /* a double that does not, while there is any */
};

static const struct counter {
	const char *name;
	enum behaviour behaviour;
	enum unit unit;
	double at_full_load;
} all_counters[] = {
	{ "GPU Frequency", CLOCK, UNIT_HERTZ, 0 },
	{ "GPU Utilization", UTILIZATION, UNIT_PERCENT, 100 },
	{ "GPU Active Cycles", COUNT, UNIT_NONE, 2.2e6 },
	{ "Fragment Active Cycles", COUNT, UNIT_NONE, 1.7e6 },
	{ "Tiler Active Cycles", COUNT, UNIT_NONE, 5e5 },
	{ "Vertices Shaded", COUNT, UNIT_VERTEX, 1.8e5 },
	{ "Triangles In", COUNT, UNIT_TRIANGLE, 9e4 },
	{ "Triangles Culled", COUNT, UNIT_TRIANGLE, 4e4 },
	{ "Pixels Written", COUNT, UNIT_PIXEL, 3e6 },
	{ "Tiles Rendered", COUNT, UNIT_NONE, 9000 },
	{ "ALU Instructions", COUNT, UNIT_INSTRUCTION, 6e7 },
	{ "Texture Instructions", COUNT, UNIT_INSTRUCTION, 7e6 },
	{ "L2 Lookups", COUNT, UNIT_NONE, 8e5 },
	{ "Fragment Jobs", COUNT, UNIT_NONE, 9 },
	{ "Compute Jobs", RARE_COUNT, UNIT_NONE, 4 },
	{ "Compute Active Cycles", RARE_COUNT, UNIT_NONE, 2e5 },
	{ "MMU Faults", RARE_COUNT, UNIT_NONE, 3 },
	{ "Preemptions", RARE_COUNT, UNIT_NONE, 2 },
	{ "Read Bandwidth", RATE, UNIT_BYTE, 5.5e9 },
	{ "Write Bandwidth", RATE, UNIT_BYTE, 2.1e9 },
	{ "Fill Rate", RATE, UNIT_PIXEL, 8e8 },
	{ "Texture Cache Misses", SHARE, UNIT_PERCENT, 14 },
	{ "Shaders Stalled", SHARE, UNIT_PERCENT, 22 },
	{ "Early Depth Kills", SHARE, UNIT_PERCENT, 35 },
};

void counters_put_descriptor(struct wire *wire, uint32_t field, const struct selection *selection)
{
	size_t descriptor = wire_begin(wire, field);
	for (size_t i = 0; i < ARRAY_SIZE(all_counters); i++) {
		if (!selects_counter(selection, i + 1))
			continue;
		size_t spec = wire_begin(wire, COUNTER_SPECS);
		wire_varint(wire, COUNTER_ID, i + 1);
		wire_string(wire, COUNTER_SPEC_NAME, all_counters[i].name);
		wire_varint(wire, COUNTER_SPEC_NUMERATOR, all_counters[i].unit);
		if (all_counters[i].behaviour == RATE)
			wire_varint(wire, COUNTER_SPEC_DENOMINATOR, UNIT_SECOND);
		wire_end(wire, spec);
	}
	wire_end(wire, descriptor);
}

void counters_init(struct counters *counters, struct gpu *gpu, struct random random)
{
	struct recorder *recorder = gpu->sequence.recorder;
	*counters = (struct counters){
		.sequence = sequence_of_producer(recorder, DATA_GPU_COUNTERS, gpu->sequence.pid,
		                                 gpu->sequence.uid),
		.gpu = gpu,
		.random = random,
		.last_sample = recorder->now,
	};

	struct wire *wire = packet_begin(&counters->sequence, recorder->now);
	size_t event = wire_begin(wire, PACKET_GPU_COUNTER);
	counters_put_descriptor(wire, COUNTER_DESCRIPTOR, recorder->selection);
	wire_end(wire, event);
	packet_end(&counters->sequence);
}

static void put_value(struct counters *counters, struct wire *wire, const struct counter *counter,
                      double load)
{
	double noise = random_fraction(&counters->random);
	double value = counter->at_full_load * (0.5 + noise);

	switch (counter->behaviour) {
	case CLOCK:
		wire_varint(wire, COUNTER_INT_VALUE, gpu_khz(counters->gpu) * UINT64_C(1000));
		break;
	case UTILIZATION:
		wire_double(wire, COUNTER_DOUBLE_VALUE,
		            counter->at_full_load * load * (1 - noise / 20));
		break;
	case COUNT:
		wire_varint(wire, COUNTER_INT_VALUE, (uint64_t)(value * load));
		break;
	case RARE_COUNT:
		wire_varint(wire, COUNTER_INT_VALUE, noise < 0.1 ? (uint64_t)(value * load) : 0);
		break;
	case RATE:
		wire_double(wire, COUNTER_DOUBLE_VALUE, value * load);
		break;
	case SHARE:
		wire_double(wire, COUNTER_DOUBLE_VALUE, load > 0 ? value : 0);
		break;
	}
}

int64_t counters_step(struct counters *counters)
{
	int64_t now = counters->sequence.recorder->now;
	double load = gpu_busy_fraction(counters->gpu, counters->last_sample, now);
	counters->last_sample = now;

	struct wire *wire = packet_begin(&counters->sequence, now);
	size_t event = wire_begin(wire, PACKET_GPU_COUNTER);
	for (size_t i = 0; i < ARRAY_SIZE(all_counters); i++) {
		if (!selects_counter(counters->sequence.recorder->selection, i + 1))
			continue;
		size_t sample = wire_begin(wire, COUNTER_SAMPLES);
		wire_varint(wire, COUNTER_ID, i + 1);
		put_value(counters, wire, &all_counters[i], load);
		wire_end(wire, sample);
	}
	wire_end(wire, event);
	packet_end(&counters->sequence);
	return now + SAMPLE_PERIOD + random_around(&counters->random, 70 * US, 1.0F);
}
