/* The tracing session as the phone's parts see it: the time, and lanes to write events and packets
 * to. All times are BOOTTIME nanoseconds. */
#pragma once

#include "tests/sim/fields.h"
#include "tests/sim/lane.h"
#include "tests/sim/selection.h"

#define CLEAR_PERIOD (5 * SECOND) /* of incremental state */

enum { MAX_CPUS = 512, MAX_SEQUENCES = 32 };
enum { SERVICE_SEQUENCE_ID = 1, FTRACE_SEQUENCE_ID = 2 };
enum { TRACED_UID = 9999, TRACED_PROBES_PID = 912 };

struct recorder {
	int64_t start;
	int64_t now;
	int64_t suspended;  /* BOOTTIME - MONOTONIC */
	int64_t unix_start; /* REALTIME at the start, or 0 */
	bool compact_sched;
	const struct selection *selection; /* NULL for everything */
	/* About the size of the uncompressed trace so far, and the same in every delivery order. */
	uint64_t bytes;
	uint32_t cpu_count;
	uint32_t lane_count;
	/* The service's sequence, the CPUs, then the producers' sequences. */
	struct lane lanes[MAX_CPUS + MAX_SEQUENCES];
};

struct sequence {
	struct recorder *recorder;
	struct lane *lane;
	enum data_source source; /* of the packet being written */
	uint32_t id;
	int32_t pid;
	int32_t uid;
	bool started;
	int64_t next_clear;
};

void recorder_init(struct recorder *recorder, uint32_t cpu_count);
void recorder_done(struct recorder *recorder);

static inline struct lane *recorder_cpu_lane(struct recorder *recorder, uint32_t cpu)
{
	return &recorder->lanes[1 + cpu];
}

struct sequence sequence_of_service(struct recorder *recorder);
struct sequence sequence_of_producer(struct recorder *recorder, enum data_source source,
                                     int32_t pid, int32_t uid);
/* True at first and then once per clear period: the caller must send its interned data anew. */
bool sequence_take_clear(struct sequence *sequence);

/* Opens a packet, whose other fields the caller then writes to the result. */
struct wire *packet_begin(struct sequence *sequence, int64_t timestamp);
struct wire *packet_begin_untimed(struct sequence *sequence);
void packet_end(struct sequence *sequence);

/* Parts of packets that several producers write. */
void put_interned_string(struct wire *wire, uint32_t table, uint64_t iid, const char *string);
void put_clock_reading(struct wire *wire, uint32_t clock_id, int64_t timestamp);
