/* CompactSched: a bundle's switches and wakings, as parallel arrays of varints. */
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

#define IN_HARD_OR_SOFT_IRQ 0x18

struct compact {
	struct bytes arrays[COMPACT_FIELD_LIMIT];
	const struct bytes *comms;
	size_t n_comms;
};

static size_t count_varints(struct bytes array)
{
	size_t count = 0;
	for (size_t i = 0; i < bytes_size(array); i++)
		count += array.at[i] < 0x80;
	return count;
}

/* Returns false unless it used up every array. */
static bool read_switches(struct bundle *bundle, const struct compact *compact)
{
	struct bytes deltas = compact->arrays[SWITCH_TIMESTAMP];
	struct bytes states = compact->arrays[SWITCH_PREV_STATE];
	struct bytes tids = compact->arrays[SWITCH_NEXT_PID];
	struct bytes priorities = compact->arrays[SWITCH_NEXT_PRIO];
	struct bytes comms = compact->arrays[SWITCH_NEXT_COMM];
	struct lane *lane = bundle_lane(bundle, FACT_SWITCH);
	for (uint64_t timestamp = 0; deltas.at < deltas.end;) {
		uint64_t delta, state, tid, priority, index;
		int64_t ts;
		if (!bytes_take_wide_varint(&deltas, &delta) ||
		    !bytes_take_wide_varint(&states, &state) ||
		    !bytes_take_wide_varint(&tids, &tid) ||
		    !bytes_take_varint(&priorities, &priority) ||
		    !bytes_take_varint(&comms, &index) || index >= compact->n_comms)
			return false;
		timestamp += delta;
		if (!bundle_time(bundle, timestamp, &ts))
			continue;
		struct switch_fact *fact = lane_add(lane, ts);
		fact->next_tid = (uint32_t)tid;
		fact->next_priority = (int32_t)priority;
		fact->next_name = pool_add_short(&lane->pool, compact->comms[index], bundle->end);
		fact->prev_state = (int64_t)(state & TASK_STATE_MASK);
	}
	return bytes_size(states) + bytes_size(tids) + bytes_size(priorities) + bytes_size(comms) ==
	       0;
}

static bool read_wakings(struct bundle *bundle, const struct compact *compact)
{
	struct bytes deltas = compact->arrays[WAKING_TIMESTAMP];
	struct bytes tids = compact->arrays[WAKING_PID];
	struct bytes comms = compact->arrays[WAKING_COMM];
	struct bytes all_flags = compact->arrays[WAKING_FLAGS];
	/* No row uses these two, but a short one still ends the wakings. */
	size_t n_targets = count_varints(compact->arrays[WAKING_TARGET_CPU]);
	size_t n_priorities = count_varints(compact->arrays[WAKING_PRIO]);
	struct lane *lane = bundle_lane(bundle, FACT_WAKING);
	uint64_t timestamp = 0;
	for (size_t left = MIN(n_targets, n_priorities); left > 0; left--) {
		uint64_t delta, tid, index, flags;
		int64_t ts;
		if (!bytes_take_wide_varint(&deltas, &delta) ||
		    !bytes_take_wide_varint(&tids, &tid) || !bytes_take_varint(&comms, &index) ||
		    index >= compact->n_comms)
			return false;
		if (all_flags.at == all_flags.end || !bytes_take_varint(&all_flags, &flags))
			flags = 0;
		timestamp += delta;
		if (!bundle_time(bundle, timestamp, &ts))
			continue;
		struct waking_fact *fact = lane_add(lane, ts);
		fact->tid = (uint32_t)tid;
		fact->irq_context = (flags & IN_HARD_OR_SOFT_IRQ) != 0;
	}
	return n_targets == n_priorities &&
	       bytes_size(deltas) + bytes_size(tids) + bytes_size(comms) == 0;
}

void ftrace_read_compact(struct bundle *bundle, struct bytes compact_sched)
{
	struct compact compact = { 0 };
	for (size_t i = 0; i < COMPACT_FIELD_LIMIT; i++)
		compact.arrays[i] = bytes_of("", 0);
	struct buffer *comms = packet_scratch(bundle->packet);
	struct field field;
	while (wire_take(&compact_sched, &field)) {
		if (likely(field.number == INTERN_TABLE && compact.n_comms <= UINT16_MAX)) {
			*(struct bytes *)buffer_add(comms, sizeof(struct bytes)) = field.bytes;
			compact.n_comms++;
		} else if (field.number < COMPACT_FIELD_LIMIT) {
			compact.arrays[field.number] = field.bytes;
		}
	}
	compact.comms = (void *)comms->data;
	bool sound = bytes_size(compact_sched) == 0;
	sound &= read_switches(bundle, &compact);
	sound &= read_wakings(bundle, &compact);
	if (!sound)
		bundle_loss(bundle, STAT_compact_sched_has_parse_errors);
}
