/* Runs the phone and reads its lanes into a trace, in one of several orders.
 *
 * Every order keeps each lane's own, and puts the service's clock snapshots ahead of the events
 * that they apply to, so all of them describe the same events. */
#pragma once

#include "tests/sim/output.h"
#include "tests/sim/phone.h"

enum order {
	ORDER_STREAM,  /* as a live read: every lane in turn, about every 100 ms */
	ORDER_BUFFERS, /* as one read at the end: all of ftrace, then all of the producers */
	ORDER_BY_CPU,  /* one lane wholly after another */
	ORDER_SHUFFLE, /* runs of random length from random lanes */
};

struct delivery_options {
	enum order order;
	uint64_t order_seed;
	/* The recording ends at whichever comes first. */
	int64_t duration;
	uint64_t size;
	bool realtime; /* with ORDER_STREAM only */
};

void deliver_trace(struct phone *phone, struct output *output,
                   const struct delivery_options *options);
