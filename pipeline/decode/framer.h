/* Cuts a byte stream into packets, and steps over whatever else is in it. It decides only on bytes
 * that it has, so how the input was cut up changes nothing. */
#pragma once

#include "pipeline/base/error.h"
#include "pipeline/decode/envelope.h"
#include "pipeline/model/stats.h"

#define RECORD_TAG 0x0a

/* Zero it and set the callbacks. */
struct framer {
	void (*on_packet)(void *context, const struct envelope *packet);
	void (*on_skip)(void *context, enum stat_id cause, int64_t offset, int64_t size);
	void *context;

	struct buffer input; /* the owner appends to this, then calls framer_run() */
	int64_t offset;      /* of input's first byte */
	/* If the owner sets the first, the framer stops at a compressed file that is joined on
	 * between packets, leaves it in the input, and sets the second. */
	bool stops_at_member, is_at_member;
	bool sniffed;
	bool started; /* by a first packet */
	bool saw_junk;
	bool after_log_line;
	char first_line[200];
	struct {
		bool active;
		enum stat_id cause;
		int64_t from;
		int64_t until; /* unless a marker comes first */
	} skip;
};

/* Consumes what it can of the input; with `at_end`, all of it. Fails if it is not a trace at all.
 */
int framer_run(struct framer *framer, bool at_end, struct error *error);
void framer_done(struct framer *framer);
