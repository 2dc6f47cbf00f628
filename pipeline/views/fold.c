#include "pipeline/views/fold.h"

#include <stdlib.h>

#include "pipeline/views/tracks.h"

#define POOL_SLACK (256 * KIB)

SHAPE_DEFINE(patch, PATCH_COLUMNS, 0);
SHAPE_DEFINE(owner, OWNER_COLUMNS, 1);

#define KNOWN_PROCESS_COLUMNS(X) X(INT, machine) X(INT, pid) X(INT, upid)
SHAPE(known_process, KNOWN_PROCESS_COLUMNS, 2);

extern const struct view sched_view, gpu_view, frames_view, counters_view, losses_view;

const struct view *const views[VIEW_COUNT] = {
	[VIEW_SCHED] = &sched_view,   [VIEW_GPU] = &gpu_view,
	[VIEW_FRAMES] = &frames_view, [VIEW_COUNTERS] = &counters_view,
	[VIEW_LOSSES] = &losses_view,
};

static const struct ledger_type common_ledgers[FIRST_OWN_LEDGER] = {
	[LEDGER_STATS] = { &stat_count_shape, false },
	[LEDGER_UPIDS] = { &known_process_shape, false },
	[LEDGER_TRACKS] = { &track_shape, true },
	[LEDGER_ENCLOSING] = { &enclosing_slice_shape, true },
};

void fold_init(struct fold *fold, enum view_id view, struct fold_source *source,
               enum table_id wanted)
{
	*fold = (struct fold){ .view = view,
		               .source = source,
		               .wanted = wanted,
		               .totals = NO_TOTALS,
		               .owners = MAP_OF(owner),
		               .cache = xcalloc(1, views[view]->cache_size) };
	for (size_t i = 0; i < MAX_LEDGERS; i++) {
		const struct ledger_type *type =
			i < FIRST_OWN_LEDGER ? &common_ledgers[i]
					     : &views[view]->ledgers[i - FIRST_OWN_LEDGER];
		if (type->shape)
			fold->ledgers[fold->n_ledgers++] =
				(struct ledger){ .entries.shape = type->shape,
				                 .removed.shape = type->shape,
				                 .spills = type->spills,
				                 .spilled_in = -1 };
	}
	if (wanted != SWEEP)
		row_set_null(tables[wanted].shape, fold->null_row);
	const struct chunk *sheet = source->sheets[SHEET_MACHINE];
	memcpy(fold->machines, sheet->rows,
	       MIN(sheet->count, MAX_MACHINES) * sizeof(fold->machines[0]));
}

void fold_resume(struct fold *fold, bool from_start)
{
	memcpy(fold->first_rows, fold->totals.rows, sizeof(fold->first_rows));
	/* At a horizon these are made afresh, as the sheets may have changed since the start. */
	if (from_start)
		fold->totals.rows[TABLE_COUNTER_GROUP] = 0;
	if (views[fold->view]->resume)
		views[fold->view]->resume(fold, from_start);
}

void fold_next_segment(struct fold *fold)
{
	memcpy(fold->first_rows, fold->totals.rows, sizeof(fold->first_rows));
	for (size_t i = 0; i < VIEW_TABLE_COUNT; i++)
		fold->patches[i].size = 0;
	for (size_t i = 0; i < ARRAY_SIZE(fold->process_facts); i++)
		fold->process_facts[i].size = 0;
	for (size_t i = 0; i < MAX_TALLIES; i++)
		fold->tallies[i].size = 0;
	fold->entity_kinds = 0;
	if (pool_size(&fold->pool) < POOL_SLACK)
		return;
	struct pool kept = { 0 };
	void *entry;
	for (size_t i = 0; i < fold->n_ledgers; i++)
		MAP_FOREACH(entry, fold_map(fold, i))
			row_move_texts(fold_map(fold, i)->shape, entry, &kept);
	pool_done(&fold->pool);
	fold->pool = kept;
}

void fold_done(struct fold *fold)
{
	if (views[fold->view]->done)
		views[fold->view]->done(fold);
	for (size_t i = 0; i < fold->n_ledgers; i++) {
		map_done(&fold->ledgers[i].entries);
		map_done(&fold->ledgers[i].removed);
	}
	for (size_t i = 0; i < VIEW_TABLE_COUNT; i++)
		buffer_done(&fold->patches[i]);
	for (size_t i = 0; i < ARRAY_SIZE(fold->process_facts); i++)
		buffer_done(&fold->process_facts[i]);
	for (size_t i = 0; i < MAX_TALLIES; i++)
		buffer_done(&fold->tallies[i]);
	map_done(&fold->owners);
	pool_done(&fold->pool);
	free(fold->cache);
}

void fold_patch(struct fold *fold, enum table_id table, int64_t row, size_t column,
                union cell value)
{
	if (!fold_wants(fold, SWEEP))
		return;
	struct patch patch = { .row = row, .column = (int64_t)column };
	if (column_is_text(&tables[table].shape->columns[column]))
		patch.text = pool_add_text(&fold->pool, value.text);
	else
		patch.value = value.integer;
	buffer_append(&fold->patches[table], &patch, sizeof(patch));
}

int64_t fold_add_entity(struct fold *fold, enum table_id table, const void *row)
{
	const struct shape *shape = tables[table].shape;
	const union cell *cells = row;
	int64_t number = fold->totals.rows[table]++;
	fold->entity_kinds |= KIND_BIT(lane_kind(fold->lane));
	for (size_t i = 1; fold_wants(fold, SWEEP) && i < shape->n_columns; i++)
		if (!cell_is_null(&shape->columns[i], cells[i]) || number < fold->first_rows[table])
			fold_patch(fold, table, number, i, cells[i]);
	return number;
}

void fold_tally_map(struct fold *fold, size_t tally, struct map *map)
{
	void **rows = map_sorted(map);
	for (size_t i = 0; i < map->count; i++)
		buffer_append(&fold->tallies[tally], rows[i], shape_row_size(map->shape));
	free(rows);
	map_done(map);
}

void fold_count(struct fold *fold, enum stat_id stat)
{
	++*stat_value(fold_map(fold, LEDGER_STATS), stat, NULL_INT);
}

void fold_add_loss(struct fold *fold, const struct loss_row *loss)
{
	fold->totals.last_loss_end =
		MAX(fold->totals.last_loss_end, saturating_add(loss->ts, loss->dur));
	struct loss_row *row = fold_add(fold, TABLE_LOSS);
	if (row)
		*row = *loss;
}

void fold_lose(struct fold *fold, enum stat_id cause, uint32_t lane, const void *fact)
{
	fold_count(fold, cause);
	struct loss_row loss;
	row_set_null(&loss_row_shape, &loss);
	loss.id = fact_row_id(lane, fact, 0);
	loss.ts = ((const struct fact *)fact)->ts;
	loss.dur = 0;
	loss.cause = &stat_infos[cause].name;
	loss.count = 1;
	loss.machine_id = lane_machine(lane);
	fold_add_loss(fold, &loss);
}

void fold_announce(struct fold *fold, enum fact_kind kind, struct process_fact fact)
{
	size_t which = kind == FACT_PROCESS_END;
	fact.ordinal = fold->totals.process_facts[which]++;
	if (fold_wants(fold, SWEEP))
		buffer_append(&fold->process_facts[which], &fact, sizeof(fact));
}

void fold_follow_process(struct fold *fold, uint32_t lane, const struct process_fact *fact)
{
	struct map *upids = fold_map(fold, LEDGER_UPIDS);
	struct known_process *process = map_get(upids, KEY(fact->machine, fact->pid));
	if (lane_kind(lane) == FACT_PROCESS_START)
		process->upid = fact->upid;
	else if (process->upid == fact->upid)
		map_remove(upids, KEY(fact->machine, fact->pid));
}

int64_t fold_upid(const struct fold *fold, uint32_t lane, int64_t pid)
{
	const struct known_process *process =
		map_find(&fold->ledgers[LEDGER_UPIDS].entries, KEY(lane_machine(lane), pid));
	return process ? process->upid : NULL_INT;
}

static bool recall(struct fold *fold, size_t index, const int64_t *key, union cell *row)
{
	struct ledger *ledger = &fold->ledgers[index];
	if (likely(ledger->spilled_in < 0) || map_find(&ledger->removed, key))
		return false;
	memcpy(row, key, ledger->entries.shape->n_keys * sizeof(*key));
	return fold->source->recall(fold->source, index, row, &fold->pool);
}

void *ledger_recall(struct fold *fold, size_t ledger, const int64_t *key)
{
	union cell row[SHAPE_MAX_COLUMNS];
	return recall(fold, ledger, key, row) ? map_put(fold_map(fold, ledger), row) : NULL;
}

void *ledger_get(struct fold *fold, size_t ledger, const int64_t *key)
{
	void *entry = ledger_find(fold, ledger, key);
	return entry ? entry : map_get(fold_map(fold, ledger), key);
}

void ledger_remove(struct fold *fold, size_t ledger, const int64_t *key)
{
	union cell row[SHAPE_MAX_COLUMNS];
	if (recall(fold, ledger, key, row))
		map_get(&fold->ledgers[ledger].removed, key);
	map_remove(fold_map(fold, ledger), key);
}
