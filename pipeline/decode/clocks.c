#include "pipeline/decode/clocks.h"

#include <stdlib.h>

#include "pipeline/base/hash.h"

#define MAX_FAMILIES 256
/* When a family has this many readings the older half goes. Packets follow their snapshots closely,
 * and at one snapshot a second even a sequence's own clock keeps over half an hour. */
#define MAX_SHARED_READINGS (256 * KIB)
#define MAX_OWN_READINGS (8 * KIB)

struct clock {
	uint32_t id;
	bool incremental;
	bool went_back; /* so its readings no longer identify a snapshot */
	uint64_t unit_ns;
	int64_t running;
	int distance; /* to the target, while a route is sought */
};

struct family {
	uint64_t hash; /* of its clocks' ids, in order */
	size_t width;
	struct buffer snapshots; /* rows of `width` int64_t */
	size_t last_used;
	struct clock *clocks[];
};

static bool is_sequence_clock(uint32_t id)
{
	return id >= FIRST_SEQUENCE_CLOCK && id <= LAST_SEQUENCE_CLOCK;
}

static struct clock_set *set_of(struct clocks *clocks, uint32_t id)
{
	return is_sequence_clock(id) ? &clocks->own : clocks->shared;
}

static struct clock *find_clock(struct clocks *clocks, uint32_t id)
{
	struct clock_set *set = set_of(clocks, id);
	for (size_t i = 0; i < set->n_clocks; i++)
		if (set->clocks[i]->id == id)
			return set->clocks[i];
	return NULL;
}

static uint64_t unit_of(const struct clock_reading *reading)
{
	return reading->unit_ns ? reading->unit_ns : 1;
}

static int64_t ns_of(const struct clock_reading *reading)
{
	return (int64_t)(reading->value * unit_of(reading));
}

static size_t count_snapshots(const struct family *family)
{
	return family->snapshots.size / (family->width * sizeof(int64_t));
}

static const int64_t *snapshot_at(const struct family *family, size_t index)
{
	return (const int64_t *)(const void *)family->snapshots.data + index * family->width;
}

static bool is_consistent(struct clocks *clocks, const struct family *family,
                          const struct clock_reading *readings, size_t count, uint32_t trace_clock)
{
	for (size_t i = 0; i < count; i++) {
		const struct clock_reading *reading = &readings[i];
		const struct clock *clock = find_clock(clocks, reading->id);
		for (size_t j = 0; j < i; j++)
			if (readings[j].id == reading->id)
				return false;
		if (reading->incremental && !is_sequence_clock(reading->id))
			return false;
		if (clock && (clock->unit_ns != unit_of(reading) ||
		              clock->incremental != reading->incremental))
			return false;
		if (reading->id == trace_clock &&
		    (unit_of(reading) != 1 ||
		     (family &&
		      ns_of(reading) < snapshot_at(family, count_snapshots(family) - 1)[i])))
			return false;
	}
	return true;
}

static struct family *add_family(struct clocks *clocks, struct clock_set *set, uint64_t hash,
                                 const struct clock_reading *readings, size_t count)
{
	struct family *family = xcalloc(1, sizeof(*family) + count * sizeof(family->clocks[0]));
	family->hash = hash;
	family->width = count;
	for (size_t i = 0; i < count; i++) {
		struct clock *clock = find_clock(clocks, readings[i].id);
		if (!clock) {
			struct clock_set *home = set_of(clocks, readings[i].id);
			clock = xmalloc(sizeof(*clock));
			*clock = (struct clock){ .id = readings[i].id,
				                 .incremental = readings[i].incremental,
				                 .unit_ns = unit_of(&readings[i]) };
			*ARRAY_PUSH(home->clocks, home->n_clocks) = clock;
		}
		family->clocks[i] = clock;
	}
	set->version++;
	return *ARRAY_PUSH(set->families, set->n_families) = family;
}

static void add_readings(struct clocks *clocks, struct clock_set *set, struct family *family,
                         const struct clock_reading *readings)
{
	size_t before = count_snapshots(family);
	int64_t row[MAX_SNAPSHOT_CLOCKS];
	for (size_t i = 0; i < family->width; i++) {
		struct clock *clock = family->clocks[i];
		clock->running = row[i] = ns_of(&readings[i]);
		if (before && row[i] < snapshot_at(family, before - 1)[i] && !clock->went_back) {
			clock->went_back = true;
			set_of(clocks, clock->id)->version++;
		}
	}
	set->size -= family->snapshots.capacity;
	if (before * family->width >=
	    (set == clocks->shared ? MAX_SHARED_READINGS : MAX_OWN_READINGS))
		buffer_drop_front(&family->snapshots, before / 2 * family->width * sizeof(*row));
	buffer_append(&family->snapshots, row, family->width * sizeof(*row));
	set->size += family->snapshots.capacity;
	family->last_used = 0;
}

bool clocks_add_snapshot(struct clocks *clocks, const struct clock_reading *readings, size_t count,
                         uint32_t trace_clock)
{
	struct clock_set *set = clocks->shared;
	uint64_t hash = 0;
	for (size_t i = 0; i < count; i++) {
		hash = hash_mix(hash, readings[i].id);
		if (is_sequence_clock(readings[i].id))
			set = &clocks->own;
	}
	struct family *family = NULL;
	for (size_t i = 0; i < set->n_families; i++)
		if (set->families[i]->hash == hash && set->families[i]->width == count)
			family = set->families[i];
	if (count == 0)
		return true;
	if (!is_consistent(clocks, family, readings, count, trace_clock))
		return false;
	if (!family && (set->n_families == MAX_FAMILIES || clocks->shared->n_clocks > MAX_FAMILIES))
		return false;
	add_readings(clocks, set, family ? family : add_family(clocks, set, hash, readings, count),
	             readings);
	return true;
}

int64_t clocks_read(struct clocks *clocks, uint32_t id, uint64_t timestamp)
{
	const struct clock *clock = find_clock(clocks, id);
	if (!clock)
		return (int64_t)timestamp;
	return wrapping_add((int64_t)(timestamp * clock->unit_ns),
	                    clock->incremental ? clock->running : 0);
}

void clocks_advance(struct clocks *clocks, uint32_t id, int64_t ns)
{
	struct clock *clock = is_sequence_clock(id) ? find_clock(clocks, id) : NULL;
	if (clock)
		clock->running = ns;
}

static struct family *family_at(const struct clocks *clocks, size_t index)
{
	if (index < clocks->own.n_families)
		return clocks->own.families[index];
	index -= clocks->own.n_families;
	return index < clocks->shared->n_families ? clocks->shared->families[index] : NULL;
}

static void measure_distances(struct clocks *clocks, uint32_t target)
{
	struct family *family;
	for (size_t f = 0; (family = family_at(clocks, f)); f++)
		for (size_t i = 0; i < family->width; i++)
			family->clocks[i]->distance = family->clocks[i]->id == target ? 0 : -1;
	for (int distance = 0; distance < MAX_HOPS; distance++) {
		for (size_t f = 0; (family = family_at(clocks, f)); f++) {
			bool reached = false;
			for (size_t i = 0; i < family->width; i++)
				reached |= family->clocks[i]->distance == distance;
			for (size_t i = 0; reached && i < family->width; i++)
				if (family->clocks[i]->distance < 0 &&
				    !family->clocks[i]->went_back)
					family->clocks[i]->distance = distance + 1;
		}
	}
}

/* Of equal hops, the one to the lowest clock id wins, then the lowest family hash: neither depends
 * on the order of arrival. */
static bool is_better(const struct hop *hop, const struct hop *best)
{
	if (!best->family)
		return true;
	uint32_t id = hop->family->clocks[hop->to]->id;
	uint32_t best_id = best->family->clocks[best->to]->id;
	return id != best_id ? id < best_id : hop->family->hash < best->family->hash;
}

static struct hop best_hop(const struct clocks *clocks, const struct clock *from)
{
	struct hop best = { 0 };
	struct hop hop;
	for (size_t f = 0; (hop.family = family_at(clocks, f)); f++) {
		struct clock **members = hop.family->clocks;
		for (hop.from = 0; hop.from < hop.family->width; hop.from++)
			for (hop.to = 0; members[hop.from] == from && hop.to < hop.family->width;
			     hop.to++)
				if (members[hop.to]->distance == from->distance - 1 &&
				    is_better(&hop, &best))
					best = hop;
	}
	return best;
}

static const struct route *find_route(struct clocks *clocks, uint32_t from, uint32_t to)
{
	for (size_t i = 0; i < ARRAY_SIZE(clocks->routes); i++) {
		const struct route *known = &clocks->routes[i];
		if (known->from == from && known->to == to &&
		    known->version == clocks_version(clocks))
			return known;
	}
	struct route *route = &clocks->routes[clocks->next_route++ % ARRAY_SIZE(clocks->routes)];
	*route = (struct route){ .from = from, .to = to, .version = clocks_version(clocks) };
	struct clock *clock = find_clock(clocks, from);
	if (clock) {
		clock->distance = -1;
		measure_distances(clocks, to);
	}
	while (clock && clock->distance > 0) {
		struct hop hop = best_hop(clocks, clock);
		route->hops[route->n_hops++] = hop;
		clock = hop.family ? hop.family->clocks[hop.to] : NULL;
	}
	if (!clock || clock->distance < 0)
		route->n_hops = -1;
	return route;
}

/* The last snapshot at or before `ns`, else the first. */
static const int64_t *snapshot_for(struct family *family, size_t column, int64_t ns)
{
	size_t count = count_snapshots(family);
	size_t low = family->last_used;
	if (snapshot_at(family, low)[column] > ns)
		low = 0;
	if (low + 1 < count && snapshot_at(family, low + 1)[column] <= ns) {
		for (size_t high = count; high - low > 1;) {
			size_t middle = low + (high - low) / 2;
			if (snapshot_at(family, middle)[column] <= ns)
				low = middle;
			else
				high = middle;
		}
	}
	family->last_used = low;
	return snapshot_at(family, low);
}

bool clocks_convert(struct clocks *clocks, uint32_t from, uint32_t to, int64_t *ns)
{
	if (from == to)
		return true;
	const struct route *route = find_route(clocks, from, to);
	for (int i = 0; i < route->n_hops; i++) {
		const struct hop *hop = &route->hops[i];
		const int64_t *snapshot = snapshot_for(hop->family, hop->from, *ns);
		*ns = wrapping_add(*ns, wrapping_sub(snapshot[hop->to], snapshot[hop->from]));
	}
	return route->n_hops >= 0;
}

void clock_set_done(struct clock_set *set)
{
	for (size_t i = 0; i < set->n_clocks; i++)
		free(set->clocks[i]);
	for (size_t i = 0; i < set->n_families; i++) {
		buffer_done(&set->families[i]->snapshots);
		free(set->families[i]);
	}
	free(set->clocks);
	free(set->families);
	*set = (struct clock_set){ 0 };
}
