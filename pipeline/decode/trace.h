/* The state of one trace as it arrives: its machines, their sequences and clocks. Each packet
 * passes through here on its way to the stages. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "pipeline/decode/clocks.h"
#include "pipeline/decode/envelope.h"
#include "pipeline/decode/names.h"
#include "pipeline/decode/output.h"
#include "pipeline/decode/unpack.h"

struct ftrace_cpu {
	bool seen;
	int64_t latest_ts;
};

struct machine {
	uint32_t index; /* 0 is the host */
	uint32_t raw_id;
	struct clock_set shared_clocks;
	struct clocks clocks; /* the shared ones alone */
	uint32_t default_clock;
	bool has_boottime_offset; /* from the host's */
	int64_t boottime_offset;
	int64_t known_gpu; /* the last one mentioned */
	/* The ftrace stage's. */
	struct ftrace_cpu cpus[MAX_SOURCES];
	size_t n_cpus; /* one more than the highest seen */
	int64_t tracing_started;
	int64_t latest_cpu_start;
	bool preserves_ftrace_buffer;
};

struct sequence {
	struct machine *machine;
	uint32_t id;
	bool valid; /* its incremental state is whole */
	uint32_t default_clock;
	struct clocks clocks;
	struct names interned;   /* since the last clear */
	struct names lasting;    /* what stages keep across clears */
	int64_t latest_ts;       /* of its packets */
	int64_t latest_event_ts; /* of those, and the events within them */
	int64_t last_used;       /* the packet count then */
	struct buffer held;      /* payloads that wait for a clock snapshot */
	uint32_t held_at_version;
	uint64_t last_ftrace_snapshot;
};

struct trace {
	struct output output;
	struct machine *machines[MAX_MACHINES];
	size_t n_machines;
	struct map sequences;
	struct sequence *recent_sequences[64];
	int64_t n_scopes;
	uint32_t clock;
	bool clock_is_fixed;
	bool has_own_uuid;
	int64_t latest_ts;
	int64_t packets_read[PACKET_FIELD_LIMIT];
	size_t held_size;
	size_t undrained;         /* packet bytes since the last drain */
	size_t untrimmed;         /* and since the sequences were last measured */
	struct unpacker unpacker; /* its messages last for one packet */
	struct pool scratch_pool; /* for one packet too */
	struct buffer scratch;
};

/* One packet, as a stage sees it. */
struct packet {
	struct trace *trace;
	struct output *output;
	struct machine *machine;
	struct sequence *sequence;
	const struct envelope *envelope;
	int64_t ts; /* in trace time, for a stage that is timed */
};

struct trace *trace_new(struct sink *sink);
void trace_free(struct trace *trace);

void trace_add_packet(struct trace *trace, const struct envelope *envelope);
/* Counts bytes that were not packets, and records the loss if they were one. */
void trace_skip(struct trace *trace, enum stat_id cause, int64_t offset, int64_t size);
/* The time of the last event of the CPU that is furthest behind. NULL without ftrace. */
int64_t trace_cpus_reported_until(const struct trace *trace);
/* Hands the sink everything so far. */
void trace_drain(struct trace *trace);
/* Gives up on what still waits for a clock, and drains. */
void trace_finish(struct trace *trace);
