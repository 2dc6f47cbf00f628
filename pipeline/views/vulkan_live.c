/* Live allocations and their names, as reports read them from the ledgers. */
#include "pipeline/views/vulkan.h"

enum { VK_DEVICE_MEMORY = 8, VK_BUFFER, VK_IMAGE };

#define ALLOCATION_NAME_COLUMNS(X) X(INT, upid) X(INT, kind) X(INT, handle) X(TEXT, name)
SHAPE(allocation_name, ALLOCATION_NAME_COLUMNS, 3);

void name_vulkan_object(struct fold *fold, uint32_t lane, const struct object_name_fact *fact)
{
	if (fact->type < VK_DEVICE_MEMORY || fact->type > VK_IMAGE || !fold_wants(fold, SWEEP))
		return;
	map_put(fold_map(fold, LEDGER_ALLOCATION_NAMES),
	        &(struct allocation_name){ fold_upid(fold, lane, fact->pid),
	                                   fact->type == VK_DEVICE_MEMORY ? MEMORY_DEVICE
	                                                                  : MEMORY_BOUND,
	                                   fact->handle, pool_add_text(&fold->pool, fact->name) });
}

void forget_name(const struct change *change, enum memory_kind kind, int64_t handle)
{
	const struct ledger *names = &change->fold->ledgers[LEDGER_ALLOCATION_NAMES];
	if (names->entries.count == 0 && names->spilled_in < 0)
		return;
	ledger_remove(change->fold, LEDGER_ALLOCATION_NAMES, KEY(change->upid, kind, handle));
	ledger_remove(change->fold, LEDGER_ALLOCATION_NAMES, KEY(NULL_INT, kind, handle));
}

/* Like ledger_find(), but a spilled entry is not kept: it goes in `row`, which holds the key. */
static const void *peek(struct fold *fold, size_t index, void *row, struct pool *pool)
{
	const struct ledger *ledger = &fold->ledgers[index];
	const void *entry = map_find(&ledger->entries, row);
	if (entry || ledger->spilled_in < 0 || map_find(&ledger->removed, row))
		return entry;
	return fold->source->recall(fold->source, index, row, pool) ? row : NULL;
}

static bool has_live_owners(struct fold *fold, const struct allocation *allocation)
{
	struct memory_level level = { allocation->upid, kind_of_total(allocation->total),
		                      .type = ALL_TYPES };
	struct device key = { allocation->upid, .handle = allocation->device };
	const struct device *device = peek(fold, LEDGER_DEVICES, &key, &fold->pool);
	if (allocation->device_life != (device ? device->life : 0) ||
	    !peek(fold, LEDGER_MEMORY_LEVELS, &level, &fold->pool))
		return false;
	if (!is_bind(allocation->naming) || !allocation->memory_life)
		return true;
	struct allocation memory = { allocation->upid, BIND_TARGET, .handle = allocation->other };
	const struct allocation *target = peek(fold, LEDGER_ALLOCATIONS, &memory, &fold->pool);
	return target && target->memory_life == allocation->memory_life;
}

bool read_live_allocation(struct fold *fold, const void *entry, int64_t since, int64_t limit,
                          struct live_allocation *live)
{
	const struct allocation *allocation = entry;
	if (allocation->naming >= BIND_TARGET || allocation->may_alias || allocation->ts < since ||
	    allocation->ts >= limit || !has_live_owners(fold, allocation))
		return false;
	bool has_handle = allocation->naming == MEMORY_HANDLE || allocation->naming == BOUND_OBJECT;
	*live = (struct live_allocation){
		.ts = allocation->ts,
		.upid = allocation->upid,
		.kind = kind_of_total(allocation->total),
		.type = allocation->total % MEMORY_TYPES,
		.handle = has_handle ? allocation->handle : allocation->address,
		.size = allocation->size,
		.function = allocation->function,
	};
	return true;
}

const struct text *live_allocation_name(struct fold *fold, const struct live_allocation *live,
                                        struct pool *pool)
{
	struct allocation_name key = { live->upid, live->kind, .handle = live->handle };
	const struct allocation_name *name = peek(fold, LEDGER_ALLOCATION_NAMES, &key, pool);
	if (!name) {
		key.upid = NULL_INT;
		name = peek(fold, LEDGER_ALLOCATION_NAMES, &key, pool);
	}
	return name ? name->name : NULL;
}
