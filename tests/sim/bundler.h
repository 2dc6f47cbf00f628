/* Turns CPUs' records into FtraceEventBundle packets, as traced_probes does. All CPUs share one
 * packet sequence, so kernel symbols are interned in the order of delivery. */
#pragma once

#include "tests/sim/ftrace.h"

enum { MAX_BUNDLE_RECORDS = 1024, MAX_BUNDLE_COMMS = 96, COMM_SLOTS = 256 };

struct bundler {
	/* Of the bundle being built. */
	struct wire compact[COMPACT_WAKING_FLAGS + 1]; /* by field number */
	int64_t last_switch, last_waking;
	char comms[MAX_BUNDLE_COMMS][COMM_SIZE];
	uint32_t comm_count;
	uint8_t comm_slots[COMM_SLOTS]; /* a hash table of 1 + index into comms */
	struct wire new_symbols;

	/* Of the sequence. */
	bool started;
	int64_t next_clear;
	uint32_t symbol_count;
	uint32_t symbol_iids[KERNEL_SYMBOL_COUNT]; /* 0 until interned */
};

/* Writes the fields of one packet that holds up to `max_records` of the lane, which has some. */
void bundler_put_packet(struct bundler *bundler, struct wire *wire, struct lane *lane,
                        uint32_t max_records);
void bundler_done(struct bundler *bundler);
