/* A lane holds what one CPU or one packet sequence has recorded and not yet delivered, in order.
 * The phone writes the same records whatever the delivery order: only the reading differs. */
#pragma once

#include <stdio.h>

#include "tests/sim/wire.h"

enum record_kind {
	RECORD_PACKET,  /* the fields of a TracePacket */
	RECORD_EVENT,   /* the fields of an FtraceEvent */
	RECORD_SWITCH,  /* struct compact_switch */
	RECORD_WAKING,  /* struct compact_waking */
	RECORD_BLOCKED, /* struct blocked_reason */
};

/* Followed in the lane by `size` bytes. Neither part is aligned. */
struct record {
	int64_t ts;
	uint32_t size;
	uint32_t kind;
};

/* The tracing service's buffers, in the order in which it reads them. */
enum trace_buffer { BUFFER_OF_SERVICE, BUFFER_OF_FTRACE, BUFFER_OF_PRODUCERS };

struct lane {
	enum trace_buffer buffer;
	uint32_t cpu;    /* in BUFFER_OF_FTRACE */
	uint64_t unread; /* records */
	int64_t last_read_ts;
	struct wire bytes; /* the record being written ends these */
	size_t record_start;
	size_t read_offset;
	FILE *spool;
};

/* Opens a record, whose content the caller then appends to the result. */
struct wire *lane_begin(struct lane *lane, enum record_kind kind, int64_t ts);
/* Returns the size of that content. */
size_t lane_end(struct lane *lane);
/* In place of lane_end(): forgets the open record. */
void lane_abandon(struct lane *lane);

/* Moves records to a temporary file once enough have gathered, which keeps memory flat in the
 * orders that hold a lane back to the end. Call lane_rewind() before reading such a lane. */
void lane_spool(struct lane *lane);
void lane_rewind(struct lane *lane);

/* Takes the next record of a lane that has one. The content is valid until the lane's next use. */
const uint8_t *lane_read(struct lane *lane, struct record *ret_record);
void lane_done(struct lane *lane);
