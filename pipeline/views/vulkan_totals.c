/* Each process's Vulkan totals: their levels, and the counter tracks that show them. */
#include <inttypes.h>

#include "pipeline/base/args.h"
#include "pipeline/views/vulkan.h"

const struct text *vulkan_scope_name(int64_t scope)
{
	static const struct text scopes[] = {
		TEXT_LITERAL("UNSPECIFIED"), TEXT_LITERAL("COMMAND"), TEXT_LITERAL("OBJECT"),
		TEXT_LITERAL("CACHE"),       TEXT_LITERAL("DEVICE"),  TEXT_LITERAL("INSTANCE"),
	};
	return TEXT_AT(scopes, scope, NULL);
}

static struct track_row describe_total(const struct change *change,
                                       const struct memory_level *level)
{
	struct pool *pool = &change->fold->pool;
	struct buffer args = { 0 };
	struct track_row row;
	if (level->kind == MEMORY_DRIVER) {
		const struct text *scope = vulkan_scope_name(level->type);
		row = track_describe(
			change->machine, TEXT("vulkan_driver_mem"),
			pool_printf(pool, "vulkan.mem.driver.scope.%.*s", TEXT_PRINTF(scope)));
		args_put_text(&args, BYTES("vulkan_allocation_scope"), scope);
	} else {
		const char *use = level->kind == MEMORY_BOUND ? "bind" : "allocation";
		row = track_describe(
			change->machine, pool_printf(pool, "vulkan_device_mem_%s", use),
			pool_printf(pool, "vulkan.mem.device.memory.type.%" PRId64 ".%s",
		                    level->type, use));
		args_put_int(&args, BYTES("vulkan_memory_type"), level->type);
	}
	row._is_counter = true;
	row._upid = change->upid;
	row.args = pool_add_args(pool, &args);
	buffer_done(&args);
	return row;
}

static struct track *track_of(const struct change *change, const struct memory_level *level)
{
	int64_t key =
		HASH_OF(TRACK_VULKAN_TOTAL, change->upid, level->kind * MEMORY_TYPES + level->type);
	struct track *track = track_find(change->fold, key);
	if (track)
		return track;
	struct track_row row = describe_total(change, level);
	return track_add(change->fold, key, &row);
}

static struct memory_level *find_level(const struct change *change, int64_t kind, int64_t type)
{
	return ledger_find(change->fold, LEDGER_MEMORY_LEVELS, KEY(change->upid, kind, type));
}

struct memory_level *find_total(const struct change *change, int64_t total)
{
	return find_level(change, kind_of_total(total), total % MEMORY_TYPES);
}

static struct memory_level *add_total(const struct change *change, enum memory_kind kind,
                                      int64_t type)
{
	struct memory_level *all =
		ledger_get(change->fold, LEDGER_MEMORY_LEVELS, KEY(change->upid, kind, ALL_TYPES));
	all->types |= (int64_t)(UINT64_C(1) << type);
	return ledger_get(change->fold, LEDGER_MEMORY_LEVELS, KEY(change->upid, kind, type));
}

void add_to_total(struct change *change, int64_t total, int64_t count, int64_t bytes)
{
	struct memory_level *level = find_total(change, total);
	if (!level)
		level = add_total(change, kind_of_total(total), total % MEMORY_TYPES);
	struct level_count *counts =
		level_count_of(change->fold, change->upid, kind_of_total(total), level->type);
	counts->allocs += MAX(count, 0);
	counts->frees += MAX(-count, 0);
	level->allocations += count;
	level->bytes = wrapping_add(level->bytes, bytes);
	struct memory_level *all = find_level(change, level->kind, ALL_TYPES);
	all->bytes = wrapping_add(all->bytes, bytes);
	for (size_t i = 0; i < change->n_touched; i++)
		if (change->touched[i] == level)
			return;
	change->touched[change->n_touched++] = level;
}

void write_samples(const struct change *change, uint32_t lane, const void *fact)
{
	int64_t ts = ((const struct fact *)fact)->ts;
	unsigned kinds = 0;
	for (size_t i = 0; i < change->n_touched; i++) {
		struct memory_level *level = change->touched[i];
		add_sample(change->fold, track_of(change, level),
		           fact_row_id(lane, fact, (int64_t)i), ts, (double)level->bytes, false);
		tally_level(change->fold, level, ts);
		kinds |= 1U << level->kind;
	}
	for (; kinds; kinds &= kinds - 1)
		tally_level(change->fold, find_level(change, __builtin_ctz(kinds), ALL_TYPES), ts);
}

void release_vulkan_memory(struct fold *fold, uint32_t lane, const struct process_fact *end)
{
	uint64_t types[MEMORY_TOTAL];
	for (int64_t kind = 0; kind < MEMORY_TOTAL; kind++) {
		const struct memory_level *all =
			ledger_find(fold, LEDGER_MEMORY_LEVELS, KEY(end->upid, kind, ALL_TYPES));
		types[kind] = all ? (uint64_t)all->types : 0;
	}
	if (!(types[MEMORY_DEVICE] | types[MEMORY_BOUND] | types[MEMORY_DRIVER]))
		return;
	struct change change = { .fold = fold, .machine = end->machine, .upid = end->upid };
	for (int64_t total = 0; total < TOTALS; total++) {
		const struct memory_level *level =
			types[kind_of_total(total)] >> total % MEMORY_TYPES & 1
				? find_total(&change, total)
				: NULL;
		if (level && (level->allocations != 0 || level->bytes != 0))
			add_to_total(&change, total, -level->allocations,
			             wrapping_sub(0, level->bytes));
	}
	write_samples(&change, lane, end);
	for (int64_t kind = 0; kind < MEMORY_TOTAL; kind++) {
		for (uint64_t left = types[kind]; left; left &= left - 1)
			ledger_remove(fold, LEDGER_MEMORY_LEVELS,
			              KEY(end->upid, kind, __builtin_ctzll(left)));
		ledger_remove(fold, LEDGER_MEMORY_LEVELS, KEY(end->upid, kind, ALL_TYPES));
	}
}
