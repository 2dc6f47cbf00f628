/* CompactSched: a bundle's switches and wakings, as parallel arrays of varints. */
#include <stdlib.h>

#include "pipeline/stages/ftrace.h"

enum compact_field {
	SWITCH_TIMESTAMP = 1,
	SWITCH_PREV_STATE = 2,
	SWITCH_NEXT_PID = 3,
	SWITCH_NEXT_PRIO = 4,
	INTERN_TABLE = 5,
	SWITCH_NEXT_COMM = 6,
	WAKING_TIMESTAMP = 7,
	WAKING_PID = 8,
	WAKING_TARGET_CPU = 9,
	WAKING_PRIO = 10,
	WAKING_COMM = 11,
	WAKING_FLAGS = 12,
	COMPACT_FIELD_LIMIT,
};

/* The arrays that must have a number for each row. Two of the wakings' are only counted. */
enum {
	SWITCH_FIELDS = 1 << SWITCH_TIMESTAMP | 1 << SWITCH_PREV_STATE | 1 << SWITCH_NEXT_PID |
	                1 << SWITCH_NEXT_PRIO | 1 << SWITCH_NEXT_COMM,
	WAKING_FIELDS = 1 << WAKING_TIMESTAMP | 1 << WAKING_PID | 1 << WAKING_TARGET_CPU |
	                1 << WAKING_PRIO | 1 << WAKING_COMM,
};

#define PADDING 16
#define IN_HARD_OR_SOFT_IRQ 0x18

struct compact {
	struct bytes arrays[COMPACT_FIELD_LIMIT];
	const struct bytes *comms;
	size_t n_comms;
};

/* From an array that is known to hold another, and is padded. */
ALWAYS_INLINE bool take_number(const uint8_t **at, uint64_t *value)
{
	if (varint_take_short(at, value))
		return true;
	struct bytes rest = { *at, *at + VARINT_MAX_SIZE };
	bool is_whole = bytes_take_varint_slowly(&rest, value);
	*at = rest.at;
	return is_whole;
}

/* Likewise, for one that is nearly always a single byte. */
ALWAYS_INLINE bool take_small_number(const uint8_t **at, uint64_t *value)
{
	if (unlikely(**at >= 0x80))
		return take_number(at, value);
	*value = *(*at)++;
	return true;
}

VECTORISED static size_t count_varints(struct bytes array)
{
	uint32_t count = 0;
	for (size_t i = 0; i < bytes_size(array); i++)
		count += array.at[i] < 0x80;
	return count;
}

/* How many rows all of those arrays have. Clears *is_sound unless they are equally long. */
static size_t count_rows(const struct compact *compact, unsigned fields, bool *is_sound)
{
	size_t least = SIZE_MAX;
	size_t most = 0;
	for (; fields; fields &= fields - 1) {
		struct bytes array = compact->arrays[__builtin_ctz(fields)];
		size_t count = count_varints(array);
		least = MIN(least, count);
		most = MAX(most, count);
		*is_sound &= bytes_size(array) == 0 || array.end[-1] < 0x80;
	}
	*is_sound &= least == most;
	return least;
}

/* This and the next return false unless they used up every array. */
static bool read_switches(struct bundle *bundle, const struct compact *compact)
{
	bool is_sound = true;
	size_t count = count_rows(compact, SWITCH_FIELDS, &is_sound);
	const uint8_t *deltas = compact->arrays[SWITCH_TIMESTAMP].at;
	const uint8_t *states = compact->arrays[SWITCH_PREV_STATE].at;
	const uint8_t *tids = compact->arrays[SWITCH_NEXT_PID].at;
	const uint8_t *priorities = compact->arrays[SWITCH_NEXT_PRIO].at;
	const uint8_t *comms = compact->arrays[SWITCH_NEXT_COMM].at;
	struct lane *lane = bundle_lane(bundle, FACT_SWITCH);
	for (uint64_t timestamp = 0; count > 0; count--) {
		uint64_t delta, state, tid, priority, index;
		int64_t ts;
		if (!take_number(&deltas, &delta) || !take_number(&states, &state) ||
		    !take_number(&tids, &tid) || !take_small_number(&priorities, &priority) ||
		    !take_small_number(&comms, &index) || index >= compact->n_comms)
			return false;
		timestamp += delta;
		if (!bundle_time(bundle, timestamp, &ts))
			continue;
		struct switch_fact *fact = LANE_ADD(lane, switch_fact, ts);
		fact->next_tid = (uint32_t)tid;
		fact->next_priority = (int32_t)priority;
		fact->next_name = pool_add_short(&lane->pool, compact->comms[index],
		                                 compact->comms[index].at + PADDING);
		fact->prev_state = (int64_t)(state & TASK_STATE_MASK);
	}
	return is_sound;
}

static bool read_wakings(struct bundle *bundle, const struct compact *compact)
{
	bool is_sound = true;
	size_t count = count_rows(compact, WAKING_FIELDS, &is_sound);
	size_t n_flags = count_varints(compact->arrays[WAKING_FLAGS]);
	const uint8_t *deltas = compact->arrays[WAKING_TIMESTAMP].at;
	const uint8_t *tids = compact->arrays[WAKING_PID].at;
	const uint8_t *comms = compact->arrays[WAKING_COMM].at;
	const uint8_t *all_flags = compact->arrays[WAKING_FLAGS].at;
	struct lane *lane = bundle_lane(bundle, FACT_WAKING);
	uint64_t timestamp = 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t delta, tid, index, flags;
		int64_t ts;
		if (!take_number(&deltas, &delta) || !take_number(&tids, &tid) ||
		    !take_small_number(&comms, &index) || index >= compact->n_comms)
			return false;
		if (i >= n_flags || !take_small_number(&all_flags, &flags))
			flags = 0;
		timestamp += delta;
		if (!bundle_time(bundle, timestamp, &ts))
			continue;
		struct waking_fact *fact = LANE_ADD(lane, waking_fact, ts);
		fact->tid = (uint32_t)tid;
		fact->irq_context = (flags & IN_HARD_OR_SOFT_IRQ) != 0;
	}
	return is_sound;
}

void ftrace_read_compact(struct bundle *bundle, struct bytes compact_sched)
{
	struct compact compact = { 0 };
	for (size_t i = 0; i < COMPACT_FIELD_LIMIT; i++)
		compact.arrays[i] = bytes_of("", 0);
	/* With room to read past its end, the loops need not watch for that. */
	size_t size = bytes_size(compact_sched);
	uint8_t *padded = xmalloc(size + PADDING);
	memset(mempcpy(padded, compact_sched.at, size), 0, PADDING);
	struct bytes rest = bytes_of(padded, size);
	struct buffer *comms = packet_scratch(bundle->packet);
	for (struct field field;;) {
		if (wire_take_short(&rest, INTERN_TABLE, &field.bytes))
			field.number = INTERN_TABLE;
		else if (!wire_take(&rest, &field))
			break;
		if (likely(field.number == INTERN_TABLE && compact.n_comms <= UINT16_MAX)) {
			*(struct bytes *)buffer_add(comms, sizeof(struct bytes)) = field.bytes;
			compact.n_comms++;
		} else if (field.number < COMPACT_FIELD_LIMIT) {
			compact.arrays[field.number] = field.bytes;
		}
	}
	compact.comms = (void *)comms->data;
	bool sound = bytes_size(rest) == 0;
	sound &= read_switches(bundle, &compact);
	sound &= read_wakings(bundle, &compact);
	free(padded);
	if (!sound)
		bundle_loss(bundle, STAT_compact_sched_has_parse_errors);
}
