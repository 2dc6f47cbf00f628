/* ClockSnapshot, and RemoteClockSync, which ties another machine's clocks to the host's. */
#include "pipeline/stages/metadata.h"
#include "pipeline/stages/stages.h"
#include "proto/trace.pb-c.h"

/* Two rounds further apart than this belong to different exchanges. */
#define MAX_ROUND_TRIP_NS 30000000000

static const Pb__ClockSnapshot__Clock *find_clock(const Pb__ClockSnapshot *snapshot, uint32_t id)
{
	for (size_t i = 0; snapshot && i < snapshot->n_clocks; i++)
		if (snapshot->clocks[i]->id == id)
			return snapshot->clocks[i];
	return NULL;
}

static void nominate(struct packet *packet, const Pb__ClockSnapshot *snapshot)
{
	struct trace *trace = packet->trace;
	uint32_t clock = snapshot->primary_clock;
	if (!clock && find_clock(snapshot, CLOCK_ID_BOOTTIME) &&
	    !find_clock(snapshot, CLOCK_ID_TRACE_FILE))
		clock = CLOCK_ID_BOOTTIME;
	if (!clock)
		return;
	packet->machine->default_clock = clock;
	if (!trace->clock_is_fixed && packet->machine->index == 0) {
		trace->clock = clock;
		set_metadata_int(packet, METADATA_trace_time_clock_id, clock);
	}
}

static void add_readings(struct packet *packet, const Pb__ClockSnapshot *snapshot)
{
	struct clock_reading readings[MAX_SNAPSHOT_CLOCKS];
	for (size_t i = 0; i < MIN(snapshot->n_clocks, ARRAY_SIZE(readings)); i++) {
		const Pb__ClockSnapshot__Clock *clock = snapshot->clocks[i];
		readings[i] = (struct clock_reading){ clock->id, clock->incremental, clock->unit_ns,
			                              clock->reading };
	}
	packet_add_snapshot(packet, readings, snapshot->n_clocks);
}

/* Wall-clock times in queries, and exports, need the clocks after decoding is over. */
static void keep_readings(struct packet *packet, const Pb__ClockSnapshot *snapshot)
{
	const Pb__ClockSnapshot__Clock *own = find_clock(snapshot, packet->trace->clock);
	if (packet->machine->index != 0 || !own || own->unit_ns > 1 || (int64_t)own->reading < 0)
		return;
	for (size_t i = 0; i < MIN(snapshot->n_clocks, MAX_SNAPSHOT_CLOCKS); i++) {
		const Pb__ClockSnapshot__Clock *clock = snapshot->clocks[i];
		if (clock == own || clock->id >= FIRST_SEQUENCE_CLOCK || clock->unit_ns > 1)
			continue;
		struct clock_fact *fact = LANE_ADD(output_lane(packet->output, FACT_CLOCK, 0, 0),
		                                   clock_fact, (int64_t)own->reading);
		fact->clock = clock->id;
		fact->offset = (int64_t)(clock->reading - own->reading);
	}
}

static void read_snapshot(struct packet *packet, const void *message)
{
	nominate(packet, message);
	add_readings(packet, message);
	keep_readings(packet, message);
}

static __int128_t boottime_of(const Pb__ClockSnapshot *snapshot)
{
	const Pb__ClockSnapshot__Clock *clock = find_clock(snapshot, CLOCK_ID_BOOTTIME);
	return clock ? clock->reading : 0;
}

/* Each side's reading is taken to lie halfway between the other side's on either side of it. */
static void read_remote_sync(struct packet *packet, const void *message)
{
	const Pb__RemoteClockSync *sync = message;
	__int128_t sum = 0;
	int64_t count = 0;
	for (size_t i = 0; i < sync->n_rounds; i++) {
		if (sync->rounds[i]->remote)
			add_readings(packet, sync->rounds[i]->remote);
		if (i == 0)
			continue;
		__int128_t remote1 = boottime_of(sync->rounds[i - 1]->remote);
		__int128_t host1 = boottime_of(sync->rounds[i - 1]->host);
		__int128_t remote2 = boottime_of(sync->rounds[i]->remote);
		__int128_t host2 = boottime_of(sync->rounds[i]->host);
		if (!remote1 || !host1 || !remote2 || !host2 || remote2 < remote1 ||
		    remote2 - remote1 >= MAX_ROUND_TRIP_NS)
			continue;
		sum += (remote1 + remote2) / 2 - host1 + remote2 - (host1 + host2) / 2;
		count += 2;
	}
	if (count) {
		packet->machine->has_boottime_offset = true;
		packet->machine->boottime_offset = (int64_t)(sum / count);
	}
}

const struct stage clock_snapshot_stage = { .timing = SERVICE_STAGE,
	                                    .schema = &pb__clock_snapshot__descriptor,
	                                    .read = read_snapshot };
const struct stage remote_clock_sync_stage = { .timing = SERVICE_STAGE,
	                                       .schema = &pb__remote_clock_sync__descriptor,
	                                       .read = read_remote_sync };
