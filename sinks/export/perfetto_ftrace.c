/* Ftrace bundles. Events keep the form that they came in, compact or plain, since the two make
 * different rows and break ties differently. */
#include <stdlib.h>

#include "pipeline/base/hash.h"
#include "sinks/export/perfetto_cut.h"

#define MAX_BUNDLE_EVENTS 4096
#define MAX_BUNDLE_BYTES (256 * KIB)
#define IN_HARD_IRQ 0x08
#define CLONE_AS_THREAD 0x10000

/* CompactSched's fields. */
enum array {
	SWITCH_TIMESTAMPS = 1,
	SWITCH_STATES,
	SWITCH_TIDS,
	SWITCH_PRIORITIES,
	COMMS, /* not packed, but whole fields */
	SWITCH_COMMS,
	WAKING_TIMESTAMPS,
	WAKING_TIDS,
	WAKING_TARGETS,
	WAKING_PRIORITIES,
	WAKING_COMMS,
	WAKING_FLAGS,
	ARRAY_LIMIT,
};

struct comm {
	int64_t hash, index;
};
MAP_SHAPE(comm, 1);

struct bundle {
	int64_t machine, cpu;
	size_t n_events;
	bool is_due, has_lost_events, has_started;
	struct buffer events;
	struct buffer arrays[ARRAY_LIMIT];
	struct map comms;
	int64_t switch_ts, waking_ts;
};

struct binding {
	int64_t key;
};
MAP_SHAPE(binding, 1);

/* A waking's other values are not stored, and Perfetto needs them to be there. */
static void pad_wakings(struct bundle *bundle)
{
	static const enum array unknown[] = { WAKING_TARGETS, WAKING_PRIORITIES, WAKING_COMMS };
	size_t count = bundle->arrays[WAKING_FLAGS].size;
	for (size_t i = 0; count && i < ARRAY_SIZE(unknown); i++) {
		memset(buffer_reserve(&bundle->arrays[unknown[i]], count), 0, count);
		bundle->arrays[unknown[i]].size = count;
	}
}

static void put_compact(struct buffer *out, struct bundle *bundle)
{
	size_t compact = begin_message(out, 4);
	put_bytes(out, COMMS, bytes_of("", 0));
	pad_wakings(bundle);
	for (enum array array = SWITCH_TIMESTAMPS; array < ARRAY_LIMIT; array++) {
		struct buffer *values = &bundle->arrays[array];
		if (array == COMMS)
			buffer_append(out, values->data, values->size);
		else if (values->size)
			put_bytes(out, array, buffer_bytes(values));
		values->size = 0;
	}
	end_message(out, compact);
	map_done(&bundle->comms);
	bundle->switch_ts = bundle->waking_ts = 0;
}

static void flush(struct cut *cut, struct bundle *bundle)
{
	enum { CPU = 1, LOST_EVENTS = 3, PREVIOUS_END = 10 };
	const struct machine_row *machine = &cut->machines[bundle->machine];
	if (bundle->n_events == 0 && !bundle->is_due)
		return;
	struct buffer *out =
		begin_packet(cut, bundle->machine, SEQUENCE_FTRACE, NULL_INT, PACKET_FTRACE_EVENTS);
	put_int(out, CPU, bundle->cpu);
	put_unless_zero(out, LOST_EVENTS, bundle->has_lost_events);
	if (!bundle->has_started && machine->ftrace_whole > machine->ftrace_start)
		put_int(out, PREVIOUS_END, machine->ftrace_whole);
	buffer_append(out, bundle->events.data, bundle->events.size);
	if (bundle->arrays[SWITCH_TIMESTAMPS].size || bundle->arrays[WAKING_TIMESTAMPS].size)
		put_compact(out, bundle);
	bundle->n_events = bundle->events.size = 0;
	bundle->is_due = bundle->has_lost_events = false;
	bundle->has_started = true;
}

static struct bundle *add_bundle(struct cut *cut, uint32_t machine, uint32_t cpu)
{
	if (!cut->bundles[machine])
		cut->bundles[machine] = xcalloc(MAX_SOURCES, sizeof(void *));
	struct bundle *bundle = xcalloc(1, sizeof(*bundle));
	*bundle = (struct bundle){ .machine = machine, .cpu = cpu, .comms = MAP_OF(comm) };
	return cut->bundles[machine][cpu] = bundle;
}

ALWAYS_INLINE struct bundle *bundle_of(struct cut *cut, uint32_t cpu)
{
	struct bundle **bundles = cut->bundles[lane_machine(cpu)];
	return likely(bundles && bundles[lane_source(cpu)])
	               ? bundles[lane_source(cpu)]
	               : add_bundle(cut, lane_machine(cpu), lane_source(cpu));
}

/* The bundle for one more event, or NULL if the event is from before tracing started. */
ALWAYS_INLINE struct bundle *bundle_for(struct cut *cut, uint32_t cpu, int64_t ts)
{
	if (unlikely(ts < cut->machines[lane_machine(cpu)].ftrace_start))
		return NULL;
	struct bundle *bundle = bundle_of(cut, cpu);
	if (unlikely(bundle->n_events == MAX_BUNDLE_EVENTS ||
	             bundle->events.size + bundle->arrays[COMMS].size > MAX_BUNDLE_BYTES))
		flush(cut, bundle);
	bundle->n_events++;
	return bundle;
}

void mention_cpu(struct cut *cut, uint32_t cpu, bool has_lost_events)
{
	struct bundle *bundle = bundle_of(cut, cpu);
	if (has_lost_events)
		flush(cut, bundle);
	bundle->is_due = true;
	bundle->has_lost_events = has_lost_events;
}

static void visit_bundles(struct cut *cut, void (*visit)(struct cut *cut, struct bundle *bundle))
{
	for (size_t machine = 0; machine < MAX_MACHINES; machine++)
		for (size_t cpu = 0; cut->bundles[machine] && cpu < MAX_SOURCES; cpu++)
			if (cut->bundles[machine][cpu])
				visit(cut, cut->bundles[machine][cpu]);
}

void flush_bundles(struct cut *cut)
{
	visit_bundles(cut, flush);
}

static void free_bundle(struct cut *cut, struct bundle *bundle)
{
	(void)cut;
	for (size_t i = 0; i < ARRAY_LIMIT; i++)
		buffer_done(&bundle->arrays[i]);
	buffer_done(&bundle->events);
	map_done(&bundle->comms);
	free(bundle);
}

void free_bundles(struct cut *cut)
{
	visit_bundles(cut, free_bundle);
	for (size_t machine = 0; machine < MAX_MACHINES; machine++)
		free(cut->bundles[machine]);
}

/* Index 0 is the empty name. */
static int64_t comm_index(struct bundle *bundle, const struct text *name)
{
	if (!name)
		return 0;
	int64_t hash = text_hash(name);
	const struct comm *comm = map_find(&bundle->comms, &hash);
	if (likely(comm))
		return comm->index;
	put_text(&bundle->arrays[COMMS], COMMS, name);
	map_put(&bundle->comms, &(struct comm){ hash, (int64_t)bundle->comms.count + 1 });
	return (int64_t)bundle->comms.count;
}

void write_switch(struct cut *cut, uint32_t cpu, const struct switch_fact *fact)
{
	struct bundle *bundle = bundle_for(cut, cpu, fact->ts);
	if (!bundle)
		return;
	put_element(&bundle->arrays[SWITCH_TIMESTAMPS], fact->ts - bundle->switch_ts);
	put_element(&bundle->arrays[SWITCH_STATES], fact->prev_state);
	put_element(&bundle->arrays[SWITCH_TIDS], fact->next_tid);
	put_element(&bundle->arrays[SWITCH_PRIORITIES], fact->next_priority);
	put_element(&bundle->arrays[SWITCH_COMMS], comm_index(bundle, fact->next_name));
	bundle->switch_ts = fact->ts;
}

void write_waking(struct cut *cut, uint32_t cpu, const struct waking_fact *fact)
{
	struct bundle *bundle = bundle_for(cut, cpu, fact->ts);
	if (!bundle)
		return;
	put_element(&bundle->arrays[WAKING_TIMESTAMPS], fact->ts - bundle->waking_ts);
	put_element(&bundle->arrays[WAKING_TIDS], fact->tid);
	put_element(&bundle->arrays[WAKING_FLAGS], fact->irq_context ? IN_HARD_IRQ : 0);
	bundle->waking_ts = fact->ts;
}

struct event {
	struct buffer *out;
	size_t whole, payload;
};

ALWAYS_INLINE struct event begin_event(struct bundle *bundle, int64_t ts, int64_t emitter,
                                       uint32_t field)
{
	struct event event = { .out = &bundle->events };
	event.whole = begin_message(event.out, 2);
	put_int(event.out, 1, ts);
	put_int(event.out, 2, emitter);
	event.payload = begin_message(event.out, field);
	return event;
}

ALWAYS_INLINE void end_event(struct event event)
{
	end_message(event.out, event.payload);
	end_message(event.out, event.whole);
}

/* An atrace mark's text is not stored. What it said of its process goes in a packet, once. */
static void write_mark(struct cut *cut, int64_t machine, const struct ftrace_fact *fact)
{
	bool binds = fact->type == FTRACE_BIND;
	int64_t key = HASH_OF(machine, binds ? fact->emitter : -1, fact->tid);
	cut->bindings.shape = &binding_shape;
	if (fact->ts < cut->machines[machine].ftrace_whole || map_find(&cut->bindings, &key))
		return;
	if (map_size(&cut->bindings) > MIB)
		map_done(&cut->bindings);
	map_get(&cut->bindings, &key);
	write_identity(cut, machine,
	               &(struct identity_fact){ .ts = fact->ts,
	                                        .pid = fact->tid,
	                                        .tid = fact->emitter,
	                                        .type = binds ? IDENTITY_THREAD : IDENTITY_PROCESS,
	                                        .rank = RANK_TREE,
	                                        .start_ts = NULL_INT });
}

/* For each type of fact, its event's field and the fields in that; 0 for none. */
static const struct layout {
	uint32_t event, tid, name, value, priority;
} layouts[] = {
	[FTRACE_SWITCH] = { 4, .tid = 6, .name = 5, .value = 4, .priority = 7 },
	[FTRACE_WAKING] = { 20, .tid = 2, .name = 1, .priority = 3 },
	[FTRACE_BLOCKED] = { 18, .tid = 1, .value = 3 },
	[FTRACE_NEW_THREAD] = { 235, .tid = 1, .name = 2 },
	[FTRACE_NEW_PROCESS] = { 235, .tid = 1, .name = 2 },
	[FTRACE_RENAME] = { 236, .tid = 1, .name = 3 },
	[FTRACE_FREE] = { 240, .tid = 2 },
};

ALWAYS_INLINE void put_fields(struct buffer *out, const struct layout *layout,
                              const struct ftrace_fact *fact)
{
	if (fact->type == FTRACE_SWITCH) {
		put_text(out, 1, fact->other_name);
		put_int(out, 2, fact->emitter);
	}
	if (layout->value)
		put_int(out, layout->value, fact->value);
	if (layout->name)
		put_text(out, layout->name, fact->name);
	put_int(out, layout->tid, fact->tid);
	if (layout->priority)
		put_int(out, layout->priority, fact->priority);
}

void write_ftrace(struct cut *cut, uint32_t cpu, const struct ftrace_fact *fact)
{
	enum { CALLER = 2, CLONE_FLAGS = 3 };
	if (fact->type == FTRACE_BIND || fact->type == FTRACE_NAME_PROCESS)
		write_mark(cut, lane_machine(cpu), fact);
	/* GPU memory has a fact for its counter too, and of other events nothing is stored. */
	if ((uint64_t)fact->type >= ARRAY_SIZE(layouts) || !layouts[fact->type].event)
		return;
	int64_t symbol = fact->type == FTRACE_BLOCKED && fact->other_name
	                         ? intern_string(cut, lane_machine(cpu), SEQUENCE_FTRACE,
	                                         NAMES_KERNEL_SYMBOL, text_bytes(fact->other_name))
	                         : 0;
	struct bundle *bundle = bundle_for(cut, cpu, fact->ts);
	if (!bundle)
		return;
	struct event event =
		begin_event(bundle, fact->ts, fact->emitter, layouts[fact->type].event);
	put_fields(event.out, &layouts[fact->type], fact);
	put_unless_zero(event.out, CALLER, symbol);
	if (fact->type == FTRACE_NEW_THREAD)
		put_int(event.out, CLONE_FLAGS, CLONE_AS_THREAD);
	end_event(event);
	if (fact->type >= FTRACE_NEW_THREAD)
		map_done(&cut->bindings); /* an id may have a new owner */
}

void write_ftrace_level(struct cut *cut, uint32_t cpu, const struct counter_fact *fact)
{
	static const struct level_layout {
		uint32_t event, unit, value;
	} level_layouts[] = {
		[COUNTER_CPU_FREQUENCY] = { 11, .value = 1, .unit = 2 },
		[COUNTER_CPU_IDLE] = { 13, .value = 1, .unit = 2 },
		[COUNTER_GPU_FREQUENCY] = { 332, .unit = 1, .value = 2 },
		[COUNTER_GPU_MEMORY] = { 340, .unit = 1, .value = 3 },
	};
	enum { PID = 2 };
	struct bundle *bundle = bundle_for(cut, cpu, fact->ts);
	if (!bundle)
		return;
	const struct level_layout *layout = &level_layouts[fact->type];
	struct event event = begin_event(bundle, fact->ts, 0, layout->event);
	put_int(event.out, layout->value, fact->value);
	put_int(event.out, layout->unit, fact->unit);
	put_unless_null(event.out, PID, fact->pid);
	end_event(event);
}
