/* vulkan_memory_allocations, and each process's totals. Frees often carry no size, so live
 * allocations are remembered. Freeing memory releases its binds, and destroying a device releases
 * everything on it; rather than find each of those, their owner keeps their sum, and they go stale.
 */
#include <inttypes.h>

#include "pipeline/base/args.h"
#include "pipeline/views/counters.h"

enum source { SOURCE_DRIVER = 1, SOURCE_DEVICE, SOURCE_DEVICE_MEMORY, SOURCE_BUFFER, SOURCE_IMAGE };
enum operation { CREATE = 1, DESTROY, BIND, DESTROY_BOUND };

/* A process has a total for each driver scope, and two for each memory type. */
#define MEMORY_TYPES 64
enum {
	ALLOCATED_TOTALS = 0,
	BOUND_TOTALS = MEMORY_TYPES,
	DRIVER_TOTALS = 2 * MEMORY_TYPES,
	TOTALS = DRIVER_TOTALS + 6
};

/* What an allocation's handle is. */
enum naming {
	MEMORY_HANDLE,
	BOUND_OBJECT,
	BOUND_RANGE,
	MEMORY_RANGE,
	DRIVER_ADDRESS_LOW, /* the low 32 bits, which is all that a reallocation tells */
	DRIVER_ADDRESS,     /* where those are taken */
	/* The rest are not allocations, but go by the handle that binds know a memory by. */
	BIND_TARGET, /* its size has a bit for each memory type that a bind has stated */
	BOUND_SUM,   /* plus such a type: the sum of those binds */
};

/* clang-format off */
#define ALLOCATION_COLUMNS(X) \
	X(INT, upid) X(INT, naming) X(INT, handle, .coding = DELTA) \
	X(INT, total) \
	X(INT, size) \
	X(INT, device) \
	X(INT, device_life) /* stale unless the device is still in that life */ \
	X(INT, other) /* memory: what its binds call it; a bind: its memory; driver: the address */ \
	X(INT, memory_life) /* a bind is stale unless its memory has this one too */
SHAPE(allocation, ALLOCATION_COLUMNS, 3);

#define DEVICE_COLUMNS(X) X(INT, upid) X(INT, handle) X(INT, life)
SHAPE(device, DEVICE_COLUMNS, 2);

#define DEVICE_SHARE_COLUMNS(X) X(INT, upid) X(INT, device) X(INT, total) X(INT, size)
SHAPE(device_share, DEVICE_SHARE_COLUMNS, 3);
/* clang-format on */

static const struct text sources[] = {
	TEXT_LITERAL("UNSPECIFIED"),       TEXT_LITERAL("DRIVER"),     TEXT_LITERAL("DEVICE"),
	TEXT_LITERAL("GPU_DEVICE_MEMORY"), TEXT_LITERAL("GPU_BUFFER"), TEXT_LITERAL("GPU_IMAGE"),
};
static const struct text operations[] = {
	TEXT_LITERAL("UNSPECIFIED"), TEXT_LITERAL("CREATE"),        TEXT_LITERAL("DESTROY"),
	TEXT_LITERAL("BIND"),        TEXT_LITERAL("DESTROY_BOUND"), TEXT_LITERAL("ANNOTATIONS"),
};
static const struct text scopes[] = {
	TEXT_LITERAL("UNSPECIFIED"), TEXT_LITERAL("COMMAND"), TEXT_LITERAL("OBJECT"),
	TEXT_LITERAL("CACHE"),       TEXT_LITERAL("DEVICE"),  TEXT_LITERAL("INSTANCE"),
};

/* One fact's effect on one process. Each total that it touches gets one sample, at the end. */
struct change {
	struct fold *fold;
	int64_t machine;
	int64_t upid;
	const struct vulkan_memory_fact *fact;
	struct track *touched[TOTALS];
	size_t n_touched;
};

static int64_t or_zero(int64_t value)
{
	return value == NULL_INT ? 0 : value;
}

static struct track_row describe_total(const struct change *change, int64_t total)
{
	struct pool *pool = &change->fold->pool;
	struct buffer args = { 0 };
	struct track_row row;
	if (total >= DRIVER_TOTALS) {
		const struct text *scope = &scopes[total - DRIVER_TOTALS];
		row = track_describe(change->machine, TEXT("vulkan_driver_mem"),
		                     pool_printf(pool, "vulkan.mem.driver.scope.%s", scope->data));
		args_put_text(&args, BYTES("vulkan_allocation_scope"), scope);
	} else {
		const char *use = total >= BOUND_TOTALS ? "bind" : "allocation";
		row = track_describe(
			change->machine, pool_printf(pool, "vulkan_device_mem_%s", use),
			pool_printf(pool, "vulkan.mem.device.memory.type.%" PRId64 ".%s",
		                    total % MEMORY_TYPES, use));
		args_put_int(&args, BYTES("vulkan_memory_type"), total % MEMORY_TYPES);
	}
	row._is_counter = true;
	row._upid = change->upid;
	row.args = pool_add_args(pool, &args);
	buffer_done(&args);
	return row;
}

static struct track *find_total(const struct change *change, int64_t total)
{
	return track_find(change->fold, HASH_OF(TRACK_VULKAN_TOTAL, change->upid, total));
}

static void add_to_total(struct change *change, int64_t total, int64_t bytes)
{
	struct track *track = find_total(change, total);
	if (!track) {
		struct track_row row = describe_total(change, total);
		track = track_add(change->fold, HASH_OF(TRACK_VULKAN_TOTAL, change->upid, total),
		                  &row);
	}
	track->level = wrapping_add(track->level, bytes);
	for (size_t i = 0; i < change->n_touched; i++)
		if (change->touched[i] == track)
			return;
	change->touched[change->n_touched++] = track;
}

static void write_samples(const struct change *change, uint32_t lane, const void *fact)
{
	for (size_t i = 0; i < change->n_touched; i++)
		add_sample(change->fold, change->touched[i], fact_row_id(lane, fact, (int64_t)i),
		           ((const struct fact *)fact)->ts, (double)change->touched[i]->level,
		           false);
}

static void account(struct change *change, const struct allocation *allocation, int64_t bytes)
{
	add_to_total(change, allocation->total, bytes);
	if (allocation->device == NULL_INT)
		return;
	struct device_share *share =
		ledger_get(change->fold, LEDGER_DEVICE_SHARES,
	                   KEY(change->upid, allocation->device, allocation->total));
	share->size = wrapping_add(share->size, bytes);
}

static int64_t device_life(const struct change *change, int64_t handle)
{
	const struct device *device =
		ledger_find(change->fold, LEDGER_DEVICES, KEY(change->upid, handle));
	return device ? device->life : 0;
}

/* Only one whose device still lives. */
static struct allocation *find(const struct change *change, enum naming naming, int64_t handle)
{
	struct allocation *allocation =
		ledger_find(change->fold, LEDGER_ALLOCATIONS, KEY(change->upid, naming, handle));
	return allocation && allocation->device_life == device_life(change, allocation->device)
	               ? allocation
	               : NULL;
}

static bool is_bind(int64_t naming)
{
	return naming == BOUND_OBJECT || naming == BOUND_RANGE;
}

static struct allocation *bound_sum(const struct change *change, int64_t memory, int64_t type)
{
	return ledger_get(change->fold, LEDGER_ALLOCATIONS,
	                  KEY(change->upid, BOUND_SUM + type, memory));
}

static void release_binds(struct change *change, int64_t memory)
{
	const struct allocation *target = find(change, BIND_TARGET, memory);
	for (uint64_t types = target ? (uint64_t)target->size : 0; types; types &= types - 1) {
		int64_t type = __builtin_ctzll(types);
		const struct allocation *sum = bound_sum(change, memory, type);
		if (sum->size != 0)
			account(change, sum, wrapping_sub(0, sum->size));
		ledger_remove(change->fold, LEDGER_ALLOCATIONS,
		              KEY(change->upid, BOUND_SUM + type, memory));
	}
	ledger_remove(change->fold, LEDGER_ALLOCATIONS, KEY(change->upid, BIND_TARGET, memory));
}

static void attach_bind(struct change *change, struct allocation *bind, struct allocation *target)
{
	int64_t type = bind->total - BOUND_TOTALS;
	int64_t type_bit = (int64_t)(UINT64_C(1) << type);
	struct allocation *sum = bound_sum(change, target->handle, type);
	sum->size = wrapping_add(target->size & type_bit ? sum->size : 0, bind->size);
	sum->total = bind->total;
	sum->device = target->device;
	target->size |= type_bit;
	bind->device = target->device;
	bind->other = target->handle;
	bind->memory_life = target->memory_life;
}

/* Returns false if nothing has that handle. */
static bool release(struct change *change, enum naming naming, int64_t handle)
{
	const struct allocation *found = find(change, naming, handle);
	struct allocation allocation = found ? *found : (struct allocation){ 0 };
	ledger_remove(change->fold, LEDGER_ALLOCATIONS, KEY(change->upid, naming, handle));
	if (!found)
		return false;
	if (is_bind(naming) && allocation.memory_life) {
		const struct allocation *target = find(change, BIND_TARGET, allocation.other);
		if (!target || target->memory_life != allocation.memory_life)
			return true;
		struct allocation *sum =
			bound_sum(change, allocation.other, allocation.total - BOUND_TOTALS);
		sum->size = wrapping_sub(sum->size, allocation.size);
	}
	account(change, &allocation, wrapping_sub(0, allocation.size));
	if (naming == MEMORY_HANDLE)
		release_binds(change, allocation.other);
	return true;
}

static struct allocation *allocate(struct change *change, enum naming naming, int64_t handle,
                                   int64_t total)
{
	const struct vulkan_memory_fact *fact = change->fact;
	release(change, naming, handle);
	struct allocation allocation = {
		change->upid, naming,           handle, total, or_zero(fact->memory_size),
		fact->device, .other = NULL_INT
	};
	struct allocation *target =
		is_bind(naming) ? find(change, BIND_TARGET, fact->device_memory) : NULL;
	if (target)
		attach_bind(change, &allocation, target);
	allocation.device_life = device_life(change, allocation.device);
	account(change, &allocation, allocation.size);
	return map_put(fold_map(change->fold, LEDGER_ALLOCATIONS), &allocation);
}

static int64_t annotation(const struct change *change, const char *key)
{
	struct bytes args = text_bytes(change->fact->args);
	struct arg arg;
	while (args_take(&args, &arg, &change->fold->source->resolver, &change->fold->pool))
		if (arg.type == ARG_INT && bytes_equal(arg.key, key))
			return arg.integer;
	return NULL_INT;
}

/* For drivers that give no handle. Without an address either, it stands for any of that size. */
static int64_t range_of(const struct vulkan_memory_fact *fact)
{
	return HASH_OF(fact->memory_address, fact->memory_size);
}

static bool is_anonymous(const struct vulkan_memory_fact *fact, int64_t handle)
{
	return handle == NULL_INT && fact->memory_address == NULL_INT;
}

/* What has no identity can be counted, but not told from its like. */
static bool count_anonymous(struct change *change, int64_t total, bool adds)
{
	int64_t size = or_zero(change->fact->memory_size);
	const struct track *track = find_total(change, total);
	if (!adds && (!track || size <= 0 || track->level < size))
		return false;
	add_to_total(change, total, adds ? size : -size);
	return true;
}

/* This and the next two return false for a free of nothing known. */
static bool change_memory(struct change *change)
{
	const struct vulkan_memory_fact *fact = change->fact;
	int64_t total = ALLOCATED_TOTALS + or_zero(fact->memory_type);
	int64_t handle = annotation(change, "vk_handle");
	if (handle == NULL_INT)
		handle = fact->object_handle;
	if (is_anonymous(fact, handle))
		return count_anonymous(change, total, fact->operation == CREATE);
	enum naming naming = handle == NULL_INT ? MEMORY_RANGE : MEMORY_HANDLE;
	if (naming == MEMORY_RANGE)
		handle = range_of(fact);
	if (fact->operation == DESTROY)
		return release(change, naming, handle);
	struct allocation *memory = allocate(change, naming, handle, total);
	if (fact->object_handle == NULL_INT)
		return true;
	memory->other = fact->object_handle;
	release_binds(change, memory->other);
	map_put(fold_map(change->fold, LEDGER_ALLOCATIONS),
	        &(struct allocation){ change->upid, BIND_TARGET, memory->other,
	                              .device = memory->device, .device_life = memory->device_life,
	                              .memory_life =
	                                      fold_next_row(change->fold, TABLE_VULKAN_MEMORY) });
	return true;
}

static bool change_bind(struct change *change)
{
	const struct vulkan_memory_fact *fact = change->fact;
	int64_t total = BOUND_TOTALS + or_zero(fact->memory_type);
	bool has_handle = fact->object_handle != NULL_INT;
	if (fact->operation == DESTROY) {
		if (has_handle)
			release(change, BOUND_OBJECT, fact->object_handle);
		return true;
	}
	if (is_anonymous(fact, fact->object_handle))
		return count_anonymous(change, total, fact->operation == BIND);
	enum naming naming = has_handle ? BOUND_OBJECT : BOUND_RANGE;
	/* With its memory named, the address is an offset into that. */
	int64_t handle =
		has_handle ? fact->object_handle : HASH_OF(range_of(fact), fact->device_memory);
	if (fact->operation == BIND)
		return allocate(change, naming, handle, total);
	return release(change, naming, handle);
}

static bool release_address(struct change *change, int64_t address)
{
	const struct allocation *low = find(change, DRIVER_ADDRESS_LOW, (uint32_t)address);
	if (low && low->other == address)
		return release(change, DRIVER_ADDRESS_LOW, (uint32_t)address);
	return release(change, DRIVER_ADDRESS, address);
}

static bool change_driver(struct change *change)
{
	const struct vulkan_memory_fact *fact = change->fact;
	int64_t scope = or_zero(fact->scope);
	int64_t address = fact->memory_address;
	if (address == NULL_INT)
		return scope == 0 ||
		       count_anonymous(change, DRIVER_TOTALS + scope, fact->operation == CREATE);
	if (fact->operation == DESTROY)
		return release_address(change, address);
	int64_t original = annotation(change, "original_ptr");
	if (original != NULL_INT && !release_address(change, original))
		release(change, DRIVER_ADDRESS_LOW, (uint32_t)original);
	release_address(change, address);
	if (scope == 0)
		return true;
	if (find(change, DRIVER_ADDRESS_LOW, (uint32_t)address))
		return allocate(change, DRIVER_ADDRESS, address, DRIVER_TOTALS + scope);
	allocate(change, DRIVER_ADDRESS_LOW, (uint32_t)address, DRIVER_TOTALS + scope)->other =
		address;
	return true;
}

static void destroy_device(struct change *change)
{
	const struct vulkan_memory_fact *fact = change->fact;
	int64_t handle = fact->device != NULL_INT ? fact->device : fact->object_handle;
	if (handle == NULL_INT)
		return;
	for (int64_t total = 0; total < TOTALS; total++) {
		const int64_t *key = KEY(change->upid, handle, total);
		const struct device_share *share =
			ledger_find(change->fold, LEDGER_DEVICE_SHARES, key);
		if (share && share->size != 0)
			add_to_total(change, total, wrapping_sub(0, share->size));
		if (share)
			ledger_remove(change->fold, LEDGER_DEVICE_SHARES, key);
	}
	struct device *device = ledger_get(change->fold, LEDGER_DEVICES, KEY(change->upid, handle));
	device->life++;
}

static bool change_totals(struct change *change)
{
	int64_t source = change->fact->source;
	int64_t operation = change->fact->operation;
	bool creates_or_destroys = operation == CREATE || operation == DESTROY;
	if (source == SOURCE_DRIVER && creates_or_destroys)
		return change_driver(change);
	if (source == SOURCE_DEVICE_MEMORY && creates_or_destroys)
		return change_memory(change);
	if ((source == SOURCE_BUFFER || source == SOURCE_IMAGE) && operation >= DESTROY &&
	    operation <= DESTROY_BOUND)
		return change_bind(change);
	if (source == SOURCE_DEVICE && operation == DESTROY)
		destroy_device(change);
	return true;
}

void add_vulkan_event(struct fold *fold, uint32_t lane, const struct vulkan_memory_fact *fact)
{
	struct change change;
	change.fold = fold;
	change.machine = lane_machine(lane);
	change.upid = fold_upid(fold, lane, fact->pid);
	change.fact = fact;
	change.n_touched = 0;
	int64_t id = fact_row_id(lane, fact, 0);
	const struct text *source = TEXT_AT(sources, fact->source, NULL);
	const struct text *operation = TEXT_AT(operations, fact->operation, NULL);
	const struct text *scope = TEXT_AT(scopes, fact->scope, NULL);
	struct vulkan_memory_row *row = fold_add(fold, TABLE_VULKAN_MEMORY);
	if (row)
		*row = (struct vulkan_memory_row){ .id = id,
			                           .arg_set_id = fact->args ? id : NULL_INT,
			                           .source = source,
			                           .operation = operation,
			                           .timestamp = fact->ts,
			                           .upid = change.upid,
			                           .device = fact->device,
			                           .device_memory = fact->device_memory,
			                           .memory_type = fact->memory_type,
			                           .heap = fact->heap,
			                           .function_name = fact->function,
			                           .object_handle = fact->object_handle,
			                           .memory_address = fact->memory_address,
			                           .memory_size = fact->memory_size,
			                           .scope = scope,
			                           .args = fact->args };
	if (!source || !operation || (!scope && fact->scope != NULL_INT) ||
	    or_zero(fact->memory_type) >= MEMORY_TYPES)
		fold_count(fold, STAT_vulkan_memory_invalid_events);
	else if (!fold_wants(fold, TABLE_VULKAN_MEMORY) && !change_totals(&change))
		fold_count(fold, STAT_vulkan_memory_unmatched_frees);
	write_samples(&change, lane, fact);
}

void release_vulkan_memory(struct fold *fold, uint32_t lane, const struct process_fact *end)
{
	struct change change = { .fold = fold, .machine = end->machine, .upid = end->upid };
	for (int64_t total = 0; total < TOTALS; total++) {
		const struct track *track = find_total(&change, total);
		if (track && track->level != 0)
			add_to_total(&change, total, wrapping_sub(0, track->level));
	}
	write_samples(&change, lane, end);
}
