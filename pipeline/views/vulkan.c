/* vulkan_memory_allocations, and what each does to its process's totals. Frees often carry no size,
 * so live allocations are remembered. Freeing memory releases its binds, and destroying a device
 * releases everything on it; rather than find each of those, their owner keeps their sum, and they
 * go stale.
 */
#include "pipeline/views/vulkan.h"

#include "pipeline/base/args.h"

enum source { SOURCE_DRIVER = 1, SOURCE_DEVICE, SOURCE_DEVICE_MEMORY, SOURCE_BUFFER, SOURCE_IMAGE };
enum operation { CREATE = 1, DESTROY, BIND, DESTROY_BOUND };

SHAPE_DEFINE(allocation, ALLOCATION_COLUMNS, 3);
SHAPE_DEFINE(device, DEVICE_COLUMNS, 2);

#define DEVICE_SHARE_COLUMNS(X) X(INT, upid) X(INT, device) X(INT, total) X(INT, count) X(INT, size)
SHAPE(device_share, DEVICE_SHARE_COLUMNS, 3);

static const struct text sources[] = {
	TEXT_LITERAL("UNSPECIFIED"),       TEXT_LITERAL("DRIVER"),     TEXT_LITERAL("DEVICE"),
	TEXT_LITERAL("GPU_DEVICE_MEMORY"), TEXT_LITERAL("GPU_BUFFER"), TEXT_LITERAL("GPU_IMAGE"),
};
static const struct text operations[] = {
	TEXT_LITERAL("UNSPECIFIED"), TEXT_LITERAL("CREATE"),        TEXT_LITERAL("DESTROY"),
	TEXT_LITERAL("BIND"),        TEXT_LITERAL("DESTROY_BOUND"), TEXT_LITERAL("ANNOTATIONS"),
};

static int64_t or_zero(int64_t value)
{
	return value == NULL_INT ? 0 : value;
}

/* The sign is 1 to add it, and -1 to release it. */
static void account(struct change *change, const struct allocation *allocation, int64_t sign)
{
	int64_t bytes = sign > 0 ? allocation->size : wrapping_sub(0, allocation->size);
	add_to_total(change, allocation->total, sign * allocation->count, bytes);
	if (allocation->device == NULL_INT)
		return;
	struct device_share *share =
		ledger_get(change->fold, LEDGER_DEVICE_SHARES,
	                   KEY(change->upid, allocation->device, allocation->total));
	share->count += sign * allocation->count;
	share->size = wrapping_add(share->size, bytes);
}

static void count_unidentified(const struct change *change, int64_t total)
{
	level_count_of(change->fold, change->upid, kind_of_total(total), total % MEMORY_TYPES)
		->unidentified++;
}

static int64_t device_life(const struct change *change, int64_t handle)
{
	const struct device *device =
		ledger_find(change->fold, LEDGER_DEVICES, KEY(change->upid, handle));
	return device ? device->life : 0;
}

static bool has_live_device(const struct change *change, const struct allocation *allocation)
{
	return allocation->device_life == device_life(change, allocation->device);
}

static struct allocation *find_even_if_stale(const struct change *change, enum naming naming,
                                             int64_t handle)
{
	return ledger_find(change->fold, LEDGER_ALLOCATIONS, KEY(change->upid, naming, handle));
}

static struct allocation *find(const struct change *change, enum naming naming, int64_t handle)
{
	struct allocation *allocation = find_even_if_stale(change, naming, handle);
	return allocation && has_live_device(change, allocation) ? allocation : NULL;
}

static struct allocation *bound_sum(const struct change *change, int64_t memory, int64_t type)
{
	return ledger_get(change->fold, LEDGER_ALLOCATIONS,
	                  KEY(change->upid, BOUND_SUM + type, memory));
}

static void release_binds(struct change *change, int64_t memory)
{
	const struct allocation *target = find_even_if_stale(change, BIND_TARGET, memory);
	if (!target)
		return;
	bool is_live = has_live_device(change, target);
	for (uint64_t types = (uint64_t)target->size; types; types &= types - 1) {
		int64_t type = __builtin_ctzll(types);
		const struct allocation *sum = bound_sum(change, memory, type);
		if (is_live && sum->count != 0)
			account(change, sum, -1);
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
	sum->count = (target->size & type_bit ? sum->count : 0) + 1;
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
	const struct allocation *found = find_even_if_stale(change, naming, handle);
	if (!found)
		return false;
	struct allocation allocation = *found;
	ledger_remove(change->fold, LEDGER_ALLOCATIONS, KEY(change->upid, naming, handle));
	if (!has_live_device(change, &allocation))
		return false;
	if (is_bind(naming) && allocation.memory_life) {
		const struct allocation *target = find(change, BIND_TARGET, allocation.other);
		if (!target || target->memory_life != allocation.memory_life)
			return true;
		struct allocation *sum =
			bound_sum(change, allocation.other, allocation.total - BOUND_TOTALS);
		sum->size = wrapping_sub(sum->size, allocation.size);
		sum->count--;
	}
	account(change, &allocation, -1);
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
		.upid = change->upid,
		.naming = naming,
		.handle = handle,
		.total = total,
		.device = fact->device,
		.count = 1,
		/* As turnip reports them, whose buffers and images may share an address. */
		.may_alias = naming == BOUND_RANGE && fact->memory_type == NULL_INT,
		.function = pool_add_text(&change->fold->pool, fact->function),
		.size = or_zero(fact->memory_size),
		.address = naming == MEMORY_HANDLE || naming == BOUND_OBJECT ? 0
		                                                             : fact->memory_address,
		.ts = fact->ts,
	};
	struct allocation *target =
		is_bind(naming) ? find(change, BIND_TARGET, fact->device_memory) : NULL;
	if (target)
		attach_bind(change, &allocation, target);
	allocation.device_life = device_life(change, allocation.device);
	account(change, &allocation, 1);
	if (allocation.may_alias)
		count_unidentified(change, total);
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
	const struct memory_level *level = find_total(change, total);
	if (!adds && (!level || size <= 0 || level->bytes < size))
		return false;
	add_to_total(change, total, adds ? 1 : -1, adds ? size : -size);
	if (adds)
		count_unidentified(change, total);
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
	if (fact->operation == DESTROY) {
		forget_name(change, MEMORY_DEVICE, handle);
		return release(change, naming, handle);
	}
	struct allocation *memory = allocate(change, naming, handle, total);
	memory->other = fact->object_handle;
	if (fact->object_handle == NULL_INT)
		return true;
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
		if (has_handle) {
			forget_name(change, MEMORY_BOUND, fact->object_handle);
			release(change, BOUND_OBJECT, fact->object_handle);
		}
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
	if (low && low->address == address)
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
	return allocate(change, DRIVER_ADDRESS_LOW, (uint32_t)address, DRIVER_TOTALS + scope);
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
		if (share && share->count != 0)
			add_to_total(change, total, -share->count, wrapping_sub(0, share->size));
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

static void count_unmatched_free(const struct change *change)
{
	const struct vulkan_memory_fact *fact = change->fact;
	enum memory_kind kind = fact->source == SOURCE_DRIVER          ? MEMORY_DRIVER
	                        : fact->source == SOURCE_DEVICE_MEMORY ? MEMORY_DEVICE
	                                                               : MEMORY_BOUND;
	int64_t type = kind == MEMORY_DRIVER ? fact->scope : fact->memory_type;
	level_count_of(change->fold, change->upid, kind, type)->unmatched_frees++;
	fold_count(change->fold, STAT_vulkan_memory_unmatched_frees);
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
	const struct text *scope = vulkan_scope_name(fact->scope);
	fold_note_owner(fold, change.upid);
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
		count_unmatched_free(&change);
	write_samples(&change, lane, fact);
}
