#include "tests/sim/bundler.h"

static uint32_t intern_comm(struct bundler *bundler, const char *comm)
{
	uint64_t words[2];
	memcpy(words, comm, sizeof(words));
	uint32_t slot =
		(uint32_t)(((words[0] + 31 * words[1]) * UINT64_C(0x9e3779b97f4a7c15)) >> 56);
	for (; bundler->comm_slots[slot]; slot = (slot + 1) % COMM_SLOTS) {
		uint32_t index = bundler->comm_slots[slot] - 1;
		if (memcmp(bundler->comms[index], comm, COMM_SIZE) == 0)
			return index;
	}
	memcpy(bundler->comms[bundler->comm_count], comm, COMM_SIZE);
	bundler->comm_slots[slot] = (uint8_t)++bundler->comm_count;
	return bundler->comm_count - 1;
}

static void add_switch(struct bundler *bundler, int64_t ts, const uint8_t *content)
{
	struct compact_switch event;
	memcpy(&event, content, sizeof(event));
	struct wire *arrays = bundler->compact;
	wire_append_varint(&arrays[COMPACT_SWITCH_TIMESTAMP], ts - bundler->last_switch);
	wire_append_varint(&arrays[COMPACT_SWITCH_PREV_STATE], event.prev_state);
	wire_append_varint(&arrays[COMPACT_SWITCH_NEXT_PID], event.next_tid);
	wire_append_varint(&arrays[COMPACT_SWITCH_NEXT_PRIO], event.next_prio);
	wire_append_varint(&arrays[COMPACT_SWITCH_NEXT_COMM],
	                   intern_comm(bundler, event.next_comm));
	bundler->last_switch = ts;
}

static void add_waking(struct bundler *bundler, int64_t ts, const uint8_t *content)
{
	struct compact_waking event;
	memcpy(&event, content, sizeof(event));
	struct wire *arrays = bundler->compact;
	wire_append_varint(&arrays[COMPACT_WAKING_TIMESTAMP], ts - bundler->last_waking);
	wire_append_varint(&arrays[COMPACT_WAKING_PID], event.tid);
	wire_append_varint(&arrays[COMPACT_WAKING_TARGET_CPU], event.target_cpu);
	wire_append_varint(&arrays[COMPACT_WAKING_PRIO], event.prio);
	wire_append_varint(&arrays[COMPACT_WAKING_COMM], intern_comm(bundler, event.comm));
	wire_append_varint(&arrays[COMPACT_WAKING_FLAGS], event.flags);
	bundler->last_waking = ts;
}

static uint32_t intern_symbol(struct bundler *bundler, uint32_t symbol)
{
	uint32_t *iid = &bundler->symbol_iids[symbol];
	if (!*iid) {
		*iid = ++bundler->symbol_count;
		put_interned_string(&bundler->new_symbols, INTERNED_KERNEL_SYMBOLS, *iid,
		                    kernel_symbols[symbol].name);
	}
	return *iid;
}

static void put_blocked_reason(struct bundler *bundler, struct wire *wire, int64_t ts,
                               const uint8_t *content)
{
	struct blocked_reason reason;
	memcpy(&reason, content, sizeof(reason));
	size_t event = wire_begin(wire, BUNDLE_EVENT);
	wire_varint(wire, EVENT_TIMESTAMP, ts);
	wire_varint(wire, EVENT_PID, reason.emitter);
	size_t payload = wire_begin(wire, EVENT_SCHED_BLOCKED_REASON);
	wire_varint(wire, BLOCKED_PID, reason.tid);
	wire_varint(wire, BLOCKED_CALLER, intern_symbol(bundler, reason.symbol));
	wire_varint(wire, BLOCKED_IO_WAIT, reason.io_wait);
	wire_end(wire, payload);
	wire_end(wire, event);
}

static void put_compact_sched(struct bundler *bundler, struct wire *wire)
{
	size_t message = wire_begin(wire, BUNDLE_COMPACT_SCHED);
	for (uint32_t i = 0; i < bundler->comm_count; i++)
		wire_string(wire, COMPACT_INTERN_TABLE, bundler->comms[i]);
	for (uint32_t field = 0; field < ARRAY_SIZE(bundler->compact); field++) {
		struct wire *array = &bundler->compact[field];
		if (array->size)
			wire_bytes(wire, field, array->data, array->size);
		array->size = 0;
	}
	wire_end(wire, message);
	bundler->last_switch = bundler->last_waking = 0;
	bundler->comm_count = 0;
	memset(bundler->comm_slots, 0, sizeof(bundler->comm_slots));
}

static void put_bundle(struct bundler *bundler, struct wire *wire, struct lane *lane,
                       uint32_t max_records)
{
	size_t bundle = wire_begin(wire, PACKET_FTRACE_EVENTS);
	wire_varint(wire, BUNDLE_CPU, lane->cpu);
	wire_varint(wire, BUNDLE_PREVIOUS_END, lane->last_read_ts);
	for (; max_records && lane->unread && bundler->comm_count < MAX_BUNDLE_COMMS;
	     max_records--) {
		struct record record;
		const uint8_t *content = lane_read(lane, &record);
		if (record.kind == RECORD_SWITCH)
			add_switch(bundler, record.ts, content);
		else if (record.kind == RECORD_WAKING)
			add_waking(bundler, record.ts, content);
		else if (record.kind == RECORD_BLOCKED)
			put_blocked_reason(bundler, wire, record.ts, content);
		else
			wire_bytes(wire, BUNDLE_EVENT, content, record.size);
	}
	if (bundler->comm_count)
		put_compact_sched(bundler, wire);
	wire_end(wire, bundle);
}

void bundler_put_packet(struct bundler *bundler, struct wire *wire, struct lane *lane,
                        uint32_t max_records)
{
	bool clears = !bundler->started || lane->last_read_ts >= bundler->next_clear;
	if (clears) {
		bundler->symbol_count = 0;
		memset(bundler->symbol_iids, 0, sizeof(bundler->symbol_iids));
	}
	put_bundle(bundler, wire, lane, max_records);
	if (clears) {
		bundler->next_clear = lane->last_read_ts + CLEAR_PERIOD;
		wire_varint(wire, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
	}
	if (bundler->new_symbols.size)
		wire_bytes(wire, PACKET_INTERNED_DATA, bundler->new_symbols.data,
		           bundler->new_symbols.size);
	bundler->new_symbols.size = 0;
	if (!bundler->started)
		wire_varint(wire, PACKET_FIRST_ON_SEQUENCE, true);
	bundler->started = true;
	wire_varint(wire, PACKET_TRUSTED_UID, TRACED_UID);
	wire_varint(wire, PACKET_SEQUENCE_ID, FTRACE_SEQUENCE_ID);
	wire_varint(wire, PACKET_TRUSTED_PID, TRACED_PROBES_PID);
}

void bundler_done(struct bundler *bundler)
{
	for (size_t field = 0; field < ARRAY_SIZE(bundler->compact); field++)
		wire_done(&bundler->compact[field]);
	wire_done(&bundler->new_symbols);
}
