/* What the parts of the ftrace stage share. Bundles are most of a trace, so they are read straight
 * from the wire, at a third of protobuf-c's cost. */
#pragma once

#include "pipeline/decode/packet.h"

/* The part of prev_state that means anything. */
#define TASK_STATE_MASK 0xffff

enum bundle_field {
	BUNDLE_CPU = 1,
	BUNDLE_EVENT = 2,
	BUNDLE_LOST_EVENTS = 3,
	BUNDLE_COMPACT_SCHED = 4,
	BUNDLE_CLOCK = 5,
	BUNDLE_FTRACE_TIMESTAMP = 6,
	BUNDLE_BOOT_TIMESTAMP = 7,
	BUNDLE_LAST_READ = 9,
	BUNDLE_PREVIOUS_END = 10,
	BUNDLE_FIELD_LIMIT,
};

struct bundle {
	struct packet *packet;
	const uint8_t *end; /* of its bytes */
	uint32_t cpu;
	uint32_t clock;
	bool needs_conversion;
	int64_t first_ts, last_ts;
};

void bundle_loss(struct bundle *bundle, enum stat_id cause);

/* Turns an event's timestamp into trace time. Returns false, having recorded the loss, if it has
 * none. */
ALWAYS_INLINE bool bundle_time(struct bundle *bundle, uint64_t timestamp, int64_t *ts)
{
	*ts = (int64_t)timestamp;
	if (unlikely(bundle->needs_conversion)) {
		int64_t converted = *ts;
		packet_convert(bundle->packet, bundle->clock, &converted);
		*ts = converted;
	}
	if (unlikely(*ts < 0)) {
		bundle_loss(bundle, STAT_trace_sorter_negative_timestamp_dropped);
		return false;
	}
	bundle->first_ts = MIN(bundle->first_ts, *ts);
	bundle->last_ts = MAX(bundle->last_ts, *ts);
	return true;
}

static inline struct lane *bundle_lane(const struct bundle *bundle, enum fact_kind kind)
{
	return output_lane(bundle->packet->output, kind, bundle->packet->machine->index,
	                   bundle->cpu);
}

void ftrace_read_compact(struct bundle *bundle, struct bytes compact_sched);
/* Reads the event, and takes from the rest of the bundle some that follow it. */
void ftrace_read_events(struct bundle *bundle, struct bytes bytes, struct bytes *rest);

/* What an atrace mark says of processes: FTRACE_BIND or FTRACE_NAME_PROCESS with a pid, or else
 * FTRACE_OTHER. */
struct mark {
	enum ftrace_type type;
	uint32_t pid;
};

/* Returns false if the FtraceEvent field is not a mark. */
bool ftrace_read_mark(uint32_t field, struct bytes payload, struct mark *mark);

/* Works out, from what the machine has said so far, which ftrace events come too early to count. */
void ftrace_update_thresholds(struct packet *packet);
