/* Clock snapshots, and conversion between the clocks that they link. Snapshots that list the same
 * clocks form a family, and a conversion hops from family to family. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	CLOCK_ID_REALTIME = 1,
	CLOCK_ID_MONOTONIC_RAW = 5,
	CLOCK_ID_BOOTTIME = 6,
	CLOCK_ID_TRACE_FILE = 11
};
enum { FIRST_SEQUENCE_CLOCK = 64, LAST_SEQUENCE_CLOCK = 127 };

#define MAX_SNAPSHOT_CLOCKS 64
#define MAX_HOPS 4

struct clock_reading {
	uint32_t id;
	bool incremental;
	uint64_t unit_ns; /* 0 means 1 */
	uint64_t value;
};

/* The clocks of a machine, or those private to a sequence. A zeroed struct is empty. */
struct clock_set {
	struct clock **clocks;
	size_t n_clocks;
	struct family **families;
	size_t n_families;
	uint32_t version; /* changes when routes may have */
	size_t size;      /* bytes held */
};

struct route {
	uint32_t from, to;
	uint32_t version;
	int n_hops; /* -1 if there is no way */
	struct hop {
		struct family *family;
		uint8_t from, to; /* columns of the family */
	} hops[MAX_HOPS];
};

/* Every clock that one sequence can name. Zero it and set `shared`. */
struct clocks {
	struct clock_set *shared;
	struct clock_set own;
	struct route routes[3]; /* those used lately */
	size_t next_route;
};

/* Returns false, and keeps nothing, if the snapshot contradicts earlier ones. */
bool clocks_add_snapshot(struct clocks *clocks, const struct clock_reading *readings, size_t count,
                         uint32_t trace_clock);

/* The nanoseconds that a packet's timestamp stands for, on its own clock. */
int64_t clocks_read(struct clocks *clocks, uint32_t id, uint64_t timestamp);
/* Makes `ns` the time that an incremental clock's next timestamp counts from. */
void clocks_advance(struct clocks *clocks, uint32_t id, int64_t ns);

/* Returns false if no snapshots link the two clocks yet. */
bool clocks_convert(struct clocks *clocks, uint32_t from, uint32_t to, int64_t *ns);

static inline uint32_t clocks_version(const struct clocks *clocks)
{
	return clocks->shared->version + clocks->own.version;
}

void clock_set_done(struct clock_set *set);
