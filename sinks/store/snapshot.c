#include "sinks/store/snapshot.h"

#include <stdlib.h>

struct horizon load_horizon(struct txn *txn, uint32_t session)
{
	struct horizon horizon = { 0 };
	txn_get_copy(txn, record_key(session, RECORD_HORIZON), &horizon, sizeof(horizon));
	return horizon;
}

static void load_lanes(struct snapshot *snapshot)
{
	struct record record = { 0 };
	while (txn_next(&snapshot->facts, record_key(snapshot->session, RECORD_LANE), &record)) {
		struct lane_info info = { .lane = (uint32_t)key_field(&record.key, 0, 4) };
		if (lane_kind(info.lane) < FACT_KIND_COUNT &&
		    bytes_take_copy(&record.value, &info.span, sizeof(info.span)))
			*ARRAY_PUSH(snapshot->lanes, snapshot->n_lanes) = info;
		else
			txn_damaged(&snapshot->facts, "a lane");
	}
}

static void load_sheet(struct snapshot *snapshot, enum sheet which)
{
	struct chunk *sheet = &snapshot->sheets[which];
	struct buffer rows = { 0 };
	struct bytes packed;
	if (txn_get(&snapshot->facts,
	            key_with(record_key(snapshot->session, RECORD_SHEET), which, 1), &packed) &&
	    !rows_unpack(&snapshot->packer, sheet_shapes[which], packed, &rows, &sheet->pool))
		txn_damaged(&snapshot->facts, "a sheet");
	buffer_reserve(&rows, 0);
	sheet->rows = (void *)rows.data;
	sheet->count = rows.size / shape_row_size(sheet_shapes[which]);
}

int snapshot_open(struct snapshot *snapshot, struct MDB_env *environment, uint32_t session,
                  struct error *error)
{
	snapshot->environment = environment;
	snapshot->session = session;
	snapshot->error = error;
	snapshot_resume(snapshot);
	load_lanes(snapshot);
	for (size_t i = 0; i < SHEET_COUNT; i++)
		load_sheet(snapshot, (enum sheet)i);
	return error->code;
}

static void end_derived(struct snapshot *snapshot)
{
	txn_abort(&snapshot->derived);
	arena_done(&snapshot->spill_filters);
	map_done(&snapshot->newest_spill_filters);
}

int snapshot_refresh_derived(struct snapshot *snapshot)
{
	end_derived(snapshot);
	txn_begin(&snapshot->derived, snapshot->environment, false, snapshot->error);
	snapshot->horizon = load_horizon(&snapshot->derived, snapshot->session);
	return snapshot->error->code;
}

void snapshot_pause(struct snapshot *snapshot)
{
	txn_abort(&snapshot->facts);
	end_derived(snapshot);
}

int snapshot_resume(struct snapshot *snapshot)
{
	int r = txn_begin(&snapshot->facts, snapshot->environment, false, snapshot->error);
	return r < 0 ? r : snapshot_refresh_derived(snapshot);
}

void snapshot_close(struct snapshot *snapshot)
{
	snapshot_pause(snapshot);
	free(snapshot->lanes);
	for (size_t i = 0; i < SHEET_COUNT; i++) {
		free(snapshot->sheets[i].rows);
		pool_done(&snapshot->sheets[i].pool);
	}
	packer_done(&snapshot->packer);
	buffer_done(&snapshot->spill_key);
	map_done(&snapshot->checked_spill_filters);
	memset(snapshot, 0, sizeof(*snapshot));
}

int64_t snapshot_earliest_unseen(struct snapshot *snapshot, const struct lane_info *info,
                                 int64_t seen)
{
	if (seen == 0)
		return info->span.first_ts;
	struct key prefix = lane_key(snapshot->session, RECORD_RUN, info->lane);
	struct record run = { .key = key_with(prefix, (uint64_t)seen - 1, 8) };
	struct lane_span span;
	int64_t earliest = INT64_MAX;
	while (seen < info->span.count && txn_next(&snapshot->facts, prefix, &run) &&
	       bytes_take_copy(&run.value, &span, sizeof(span)))
		earliest = MIN(earliest, span.first_ts);
	return earliest;
}

static const struct text *resolve(void *context, int64_t key, struct pool *pool)
{
	struct snapshot *snapshot = context;
	struct key record =
		key_with(record_key(snapshot->session, RECORD_DEFINITION), (uint64_t)key, 8);
	struct bytes text;
	return txn_get(&snapshot->facts, record, &text) ? pool_add(pool, text) : NULL;
}

struct resolver snapshot_resolver(struct snapshot *snapshot)
{
	return (struct resolver){ resolve, snapshot };
}
