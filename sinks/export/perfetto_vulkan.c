/* Vulkan memory events. A trace cannot state a total, only the allocations that make it up, and
 * those may be millions. So of what is live at the start, only what the window frees is made again
 * one by one. The rest goes in lumps: one for each memory and device that the window destroys, and
 * one for what is left of each total. The ledgers are a private copy, and keep count of what is
 * left. */
#include <stdlib.h>

#include "pipeline/base/args.h"
#include "pipeline/views/vulkan.h"
#include "sinks/export/perfetto_cut.h"

enum { DRIVER = 1, DEVICE, DEVICE_MEMORY, BUFFER, IMAGE };
enum { CREATE = 1, DESTROY, BIND };

#define EVENTS_BETWEEN_CHECKS 8192
/* Lumps need handles, and no driver's pointers reach this high. */
#define FIRST_LUMP_HANDLE ((int64_t)0xffffff0000000000)

/* The event that makes an allocation again. */
struct remade {
	int64_t upid, naming, handle;
	struct vulkan_memory_fact fact;
};
MAP_SHAPE(remade, 3);

struct owned {
	int64_t upid, handle;
};
MAP_SHAPE(owned, 2);

struct carrier {
	struct cut *cut;
	struct fold *fold;
	struct map remade;
	struct map devices;  /* that the window destroys */
	struct map memories; /* that it binds to, by what binds call them */
	int64_t n_lumps;
	int64_t upid; /* of the event in hand */
	const struct vulkan_memory_fact *event;
};

static int64_t intern_key(struct cut *cut, int64_t machine, struct bytes string)
{
	return intern_string(cut, machine, SEQUENCE_VULKAN, NAMES_VULKAN_KEY, string);
}

static void put_annotations(struct cut *cut, int64_t machine, const struct text *packed,
                            struct buffer *out)
{
	enum { ANNOTATION = 9, KEY_IID = 1, INT, REAL, STRING_IID };
	struct resolver resolver = reader_resolver(cut->reader);
	struct pool pool = { 0 };
	struct arg arg;
	for (struct bytes args = text_bytes(packed); args_take(&args, &arg, &resolver, &pool);) {
		size_t annotation = begin_message(out, ANNOTATION);
		put_int(out, KEY_IID, intern_key(cut, machine, arg.key));
		if (arg.type == ARG_INT)
			put_int(out, INT, arg.integer);
		else if (arg.type == ARG_REAL)
			put_fixed(out, REAL, &arg.real, sizeof(arg.real));
		else /* 0 is never defined, which is how a string comes to be NULL */
			put_int(out, STRING_IID,
			        arg.type == ARG_NULL ? 0 : intern_key(cut, machine, arg.string));
		end_message(out, annotation);
	}
	pool_done(&pool);
}

void write_vulkan_event(struct cut *cut, int64_t machine, const struct vulkan_memory_fact *fact)
{
	enum { SOURCE = 1, OPERATION, TIMESTAMP, PID, ADDRESS, SIZE, CALLER, SCOPE };
	enum { DEVICE_HANDLE = 16, MEMORY_HANDLE_FIELD, MEMORY_TYPE, HEAP, OBJECT_HANDLE };
	struct buffer annotations = { 0 };
	if (fact->args)
		put_annotations(cut, machine, fact->args, &annotations);
	int64_t caller = fact->function ? intern_string(cut, machine, SEQUENCE_VULKAN,
	                                                NAMES_FUNCTION, text_bytes(fact->function))
	                                : 0;
	struct buffer *out =
		begin_packet(cut, machine, SEQUENCE_VULKAN, fact->ts, PACKET_VULKAN_MEMORY);
	put_int(out, SOURCE, fact->source);
	put_int(out, OPERATION, fact->operation);
	put_int(out, TIMESTAMP, fact->ts);
	put_int(out, PID, fact->pid);
	put_fixed_unless_null(out, ADDRESS, fact->memory_address);
	put_unless_null(out, SIZE, fact->memory_size);
	put_unless_zero(out, CALLER, caller);
	put_unless_null(out, SCOPE, fact->scope);
	buffer_append(out, annotations.data, annotations.size);
	put_fixed_unless_null(out, DEVICE_HANDLE, fact->device);
	put_fixed_unless_null(out, MEMORY_HANDLE_FIELD, fact->device_memory);
	put_unless_null(out, MEMORY_TYPE, fact->memory_type);
	put_unless_null(out, HEAP, fact->heap);
	put_fixed_unless_null(out, OBJECT_HANDLE, fact->object_handle);
	buffer_done(&annotations);
}

/* Only one whose device still lives. */
static struct allocation *find(struct fold *fold, int64_t upid, int64_t naming, int64_t handle)
{
	struct allocation *found = ledger_find(fold, LEDGER_ALLOCATIONS, KEY(upid, naming, handle));
	const struct device *device =
		found ? ledger_find(fold, LEDGER_DEVICES, KEY(upid, found->device)) : NULL;
	return found && found->device_life == (device ? device->life : 0) ? found : NULL;
}

static int64_t *device_share(struct fold *fold, int64_t upid, int64_t device, int64_t total)
{
	void *share = ledger_find(fold, LEDGER_DEVICE_SHARES, KEY(upid, device, total));
	return share ? column_named(&device_share_shape, share, "size") : NULL;
}

/* Takes the bytes out of what is left, and gives the event that adds them, without an identity. */
static struct vulkan_memory_fact take(struct carrier *carrier, int64_t upid, int64_t total,
                                      int64_t device, int64_t size)
{
	enum memory_kind kind = kind_of_total(total);
	struct memory_level *level = ledger_find(carrier->fold, LEDGER_MEMORY_LEVELS,
	                                         KEY(upid, kind, total % MEMORY_TYPES));
	int64_t *share = device_share(carrier->fold, upid, device, total);
	if (level)
		level->bytes = wrapping_sub(level->bytes, size);
	if (share)
		*share = wrapping_sub(*share, size);
	struct vulkan_memory_fact fact;
	row_set_null(&vulkan_memory_fact_shape, &fact);
	fact.ts = carrier->cut->edge;
	fact.source = kind == MEMORY_DRIVER  ? DRIVER
	              : kind == MEMORY_BOUND ? BUFFER
	                                     : DEVICE_MEMORY;
	fact.operation = kind == MEMORY_BOUND ? BIND : CREATE;
	*(kind == MEMORY_DRIVER ? &fact.scope : &fact.memory_type) = total % MEMORY_TYPES;
	fact.device = device;
	fact.memory_size = size;
	fact.function = TEXT("(before the window)");
	return fact;
}

static void write_for(struct cut *cut, int64_t upid, struct vulkan_memory_fact *fact)
{
	struct process_row process;
	if (!find_by_id(cut, TABLE_PROCESS, upid, &process))
		return;
	fact->pid = process.pid;
	write_vulkan_event(cut, process.machine_id, fact);
}

/* Returns false if its memory was freed, and it with that. */
static bool take_from_memory(struct fold *fold, const struct allocation *bind)
{
	const struct allocation *target = find(fold, bind->upid, BIND_TARGET, bind->other);
	if (!target || target->memory_life != bind->memory_life)
		return false;
	struct allocation *sum =
		ledger_get(fold, LEDGER_ALLOCATIONS,
	                   KEY(bind->upid, BOUND_SUM + bind->total - BOUND_TOTALS, bind->other));
	sum->size = wrapping_sub(sum->size, bind->size);
	return true;
}

/* The event in hand would release the allocation with that name, if there is one. */
static void remake(struct carrier *carrier, enum naming naming, int64_t handle)
{
	const struct allocation *found = find(carrier->fold, carrier->upid, naming, handle);
	if (!found || map_find(&carrier->remade, KEY(found->upid, naming, handle)) ||
	    (found->memory_life && !take_from_memory(carrier->fold, found)))
		return;
	struct vulkan_memory_fact fact =
		take(carrier, found->upid, found->total, found->device, found->size);
	fact.source = carrier->event->source;
	fact.function = found->function;
	if (naming == MEMORY_HANDLE)
		fact.object_handle = found->other;
	else if (naming == BOUND_OBJECT)
		fact.object_handle = handle;
	else
		fact.memory_address = found->address;
	if (is_bind(naming))
		fact.device_memory = naming == BOUND_RANGE ? carrier->event->device_memory
		                     : found->memory_life  ? found->other
		                                           : NULL_INT;
	if (naming == BOUND_RANGE || naming == MEMORY_RANGE)
		fact.memory_size = carrier->event->memory_size;
	if (found->may_alias)
		fact.memory_type = NULL_INT;
	map_put(&carrier->remade, &(struct remade){ found->upid, naming, handle, fact });
}

static int64_t annotation(const struct carrier *carrier, const char *key, int64_t otherwise)
{
	struct resolver resolver = reader_resolver(carrier->cut->reader);
	struct pool pool = { 0 };
	struct arg arg;
	for (struct bytes args = text_bytes(carrier->event->args);
	     args_take(&args, &arg, &resolver, &pool);)
		if (arg.type == ARG_INT && bytes_equal(arg.key, key))
			otherwise = arg.integer;
	pool_done(&pool);
	return otherwise;
}

static void remake_address(struct carrier *carrier, int64_t address)
{
	if (address == NULL_INT)
		return;
	remake(carrier, DRIVER_ADDRESS_LOW, (uint32_t)address);
	remake(carrier, DRIVER_ADDRESS, address);
}

/* Names allocations as pipeline/views/vulkan.c does. Remaking one too many does no harm. */
static void look_at_event(struct carrier *carrier)
{
	const struct vulkan_memory_fact *event = carrier->event;
	int64_t range = HASH_OF(event->memory_address, event->memory_size);
	int64_t handle = event->object_handle;
	if (event->source == DRIVER) {
		remake_address(carrier, event->memory_address);
		remake_address(carrier, annotation(carrier, "original_ptr", NULL_INT));
	} else if (event->source == DEVICE && event->operation == DESTROY) {
		map_get(&carrier->devices,
		        KEY(carrier->upid, event->device != NULL_INT ? event->device : handle));
	} else if (event->source == DEVICE_MEMORY) {
		handle = annotation(carrier, "vk_handle", handle);
		remake(carrier, handle == NULL_INT ? MEMORY_RANGE : MEMORY_HANDLE,
		       handle == NULL_INT ? range : handle);
	} else if (event->source == BUFFER || event->source == IMAGE) {
		remake(carrier, handle == NULL_INT ? BOUND_RANGE : BOUND_OBJECT,
		       handle == NULL_INT ? HASH_OF(range, event->device_memory) : handle);
		if (event->operation == BIND &&
		    find(carrier->fold, carrier->upid, BIND_TARGET, event->device_memory))
			map_get(&carrier->memories, KEY(carrier->upid, event->device_memory));
	}
}

static void look_at_window(struct carrier *carrier)
{
	struct cut *cut = carrier->cut;
	struct merge merge;
	int64_t n_events = 0;
	uint32_t lane;
	open_facts(&merge, cut, KIND_BIT(FACT_VULKAN_MEMORY) | KIND_BIT(FACT_PROCESS_END),
	           cut->since, cut->limit - 1);
	for (const void *fact; (fact = merge_next(&merge, &lane));) {
		if (lane_kind(lane) == FACT_PROCESS_END) {
			fold_follow_process(carrier->fold, lane, fact);
			continue;
		}
		carrier->event = fact;
		carrier->upid = fold_upid(carrier->fold, lane, carrier->event->pid);
		if (carrier->upid != NULL_INT)
			look_at_event(carrier);
		if (++n_events % EVENTS_BETWEEN_CHECKS == 0) {
			reader_snapshot(
				cut->reader); /* which ends the merge if the export is cancelled */
		}
	}
	merge_close(&merge);
}

static void write_lump(struct carrier *carrier, int64_t upid, int64_t total, int64_t device,
                       int64_t memory, int64_t size)
{
	struct vulkan_memory_fact fact = take(carrier, upid, total, device, size);
	fact.device_memory = memory;
	*(fact.source == DRIVER ? &fact.memory_address : &fact.object_handle) =
		FIRST_LUMP_HANDLE + carrier->n_lumps++;
	write_for(carrier->cut, upid, &fact);
}

static void write_bound_lumps(struct carrier *carrier, int64_t upid, int64_t memory)
{
	const struct allocation *target = find(carrier->fold, upid, BIND_TARGET, memory);
	for (uint64_t types = target ? (uint64_t)target->size : 0; types; types &= types - 1) {
		struct allocation *sum =
			ledger_get(carrier->fold, LEDGER_ALLOCATIONS,
		                   KEY(upid, BOUND_SUM + __builtin_ctzll(types), memory));
		if (sum->size != 0)
			write_lump(carrier, upid, sum->total, sum->device, memory, sum->size);
		sum->size = 0;
	}
	map_remove(&carrier->memories, KEY(upid, memory));
}

/* In order of naming, which puts each memory before its binds. */
static void write_remade(struct carrier *carrier)
{
	void **sorted = map_sorted(&carrier->remade);
	struct buffer args = { 0 };
	for (size_t i = 0; i < carrier->remade.count; i++) {
		struct remade *remade = sorted[i];
		bool is_memory = remade->naming == MEMORY_HANDLE;
		args.size = 0;
		if (is_memory && remade->handle != remade->fact.object_handle)
			args_put_int(&args, BYTES("vk_handle"), remade->handle);
		struct text packed = { (const char *)args.data, args.size, 0 };
		struct vulkan_memory_fact fact = remade->fact;
		fact.args = args.size ? &packed : NULL;
		write_for(carrier->cut, remade->upid, &fact);
		if (is_memory)
			write_bound_lumps(carrier, remade->upid, fact.object_handle);
	}
	buffer_done(&args);
	free(sorted);
}

static void write_device_lumps(struct carrier *carrier)
{
	const struct owned *owned;
	/* A bind learns its device from its memory, so an empty one has to stand in. */
	MAP_FOREACH(owned, &carrier->memories) {
		int64_t device =
			find(carrier->fold, owned->upid, BIND_TARGET, owned->handle)->device;
		const struct memory_level *all =
			ledger_find(carrier->fold, LEDGER_MEMORY_LEVELS,
		                    KEY(owned->upid, MEMORY_DEVICE, ALL_TYPES));
		if (!all || !map_find(&carrier->devices, KEY(owned->upid, device)))
			continue;
		struct vulkan_memory_fact fact =
			take(carrier, owned->upid,
		             ALLOCATED_TOTALS + __builtin_ctzll((uint64_t)all->types), device, 0);
		fact.object_handle = owned->handle;
		write_for(carrier->cut, owned->upid, &fact);
	}
	MAP_FOREACH(owned, &carrier->devices) {
		for (int64_t total = 0; total < TOTALS; total++) {
			const int64_t *share =
				device_share(carrier->fold, owned->upid, owned->handle, total);
			if (share && *share != 0)
				write_lump(carrier, owned->upid, total, owned->handle, NULL_INT,
				           *share);
		}
	}
}

static void note_total(void *totals, const void *entry)
{
	const struct memory_level *level = entry;
	if (level->kind != MEMORY_TOTAL && level->type != ALL_TYPES)
		map_put(totals, level);
}

void carry_vulkan_memory(struct cut *cut, struct moment *counters)
{
	struct carrier carrier = { cut, &counters->stored.fold, MAP_OF(remade), MAP_OF(owned),
		                   .memories = MAP_OF(owned) };
	struct map totals = MAP_OF(memory_level);
	moment_visit(counters, LEDGER_MEMORY_LEVELS, note_total, &totals);
	if (totals.count > 0)
		look_at_window(&carrier);
	write_remade(&carrier);
	write_device_lumps(&carrier);
	/* These have no identity, so that a free that has none is taken out of them. */
	void **sorted = map_sorted(&totals);
	for (size_t i = 0; i < totals.count; i++) {
		const struct memory_level *level =
			ledger_get(carrier.fold, LEDGER_MEMORY_LEVELS, sorted[i]);
		struct vulkan_memory_fact fact =
			take(&carrier, level->upid, level->kind * MEMORY_TYPES + level->type,
		             NULL_INT, level->bytes);
		write_for(cut, level->upid, &fact);
	}
	free(sorted);
	map_done(&totals);
	map_done(&carrier.remade);
	map_done(&carrier.devices);
	map_done(&carrier.memories);
}
