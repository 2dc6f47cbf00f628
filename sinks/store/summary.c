#include "sinks/store/summary.h"

#include <stdlib.h>

#include "pipeline/views/losses.h"
#include "sinks/store/sweeper.h"

void load_totals(struct txn *txn, uint32_t session, int64_t n_segments[VIEW_COUNT],
                 struct totals totals[VIEW_COUNT])
{
	for (enum view_id view = 0; view < VIEW_COUNT; view++) {
		struct segment last;
		n_segments[view] = count_segments(txn, session, view);
		load_segment(txn, session, view, n_segments[view] - 1, &last);
		totals[view] = last.totals;
	}
}

struct trace_bounds_row bounds_of(const struct totals totals[VIEW_COUNT], int64_t horizon)
{
	struct trace_bounds_row bounds = { INT64_MAX, -1 };
	for (size_t view = 0; view < VIEW_COUNT; view++) {
		bounds.start_ts = MIN(bounds.start_ts, totals[view].first_ts);
		bounds.end_ts = MAX(bounds.end_ts, totals[view].last_ts);
	}
	if (bounds.end_ts < 0)
		return (struct trace_bounds_row){ 0, 0 };
	bounds.start_ts = MAX(bounds.start_ts, horizon);
	bounds.end_ts = MAX(bounds.end_ts, horizon);
	if (bounds.start_ts == bounds.end_ts)
		bounds.end_ts = saturating_add(bounds.end_ts, 1);
	return bounds;
}

struct page *make_stats_page(struct snapshot *snapshot, const int64_t n_segments[VIEW_COUNT])
{
	struct map counts = MAP_OF(stat_count);
	const struct chunk *sheet = &snapshot->sheets[SHEET_STATS];
	for (size_t i = 0; i < sheet->count; i++)
		map_put(&counts, (const struct stat_count *)sheet->rows + i);
	for (enum view_id view = 0; view < VIEW_COUNT; view++)
		if (n_segments[view] > 0)
			add_view_stats(snapshot, view, n_segments[view] - 1, &counts);
	for (enum stat_id stat = 0; stat < STAT_COUNT; stat++)
		if (!stat_infos[stat].indexed)
			stat_value(&counts, stat, NULL_INT);

	struct stats_row *rows = NULL;
	size_t n_rows = 0;
	void **sorted = map_sorted(&counts);
	for (const struct stat_info *info = stat_infos; info < stat_infos + STAT_COUNT; info++) {
		int64_t name_hash = text_hash(&info->name);
		for (size_t i = 0; i < counts.count; i++) {
			const struct stat_count *count = sorted[i];
			if (count->name_hash == name_hash)
				*ARRAY_PUSH(rows, n_rows) =
					(struct stats_row){ &info->name,     count->idx,
					                    &info->severity, TEXT("analysis"),
					                    count->value,    &info->description };
		}
	}
	struct page *page = copy_page(TABLE_STATS, rows, n_rows);
	free(rows);
	free(sorted);
	map_done(&counts);
	return page;
}

struct session_summary session_summarize(struct session *session)
{
	struct error error = { 0 };
	struct txn txn;
	int64_t n_segments[VIEW_COUNT];
	struct totals totals[VIEW_COUNT];
	if (!session->is_settled && session_describe(session).state != SESSION_LIVE) {
		struct snapshot snapshot = { 0 };
		open_swept_snapshot(session, &snapshot, &session->store->is_closing,
		                    &(struct error){ 0 });
		snapshot_close(&snapshot);
	}
	txn_begin(&txn, session->store->environment, false, &error);
	load_totals(&txn, session->id, n_segments, totals);
	struct trace_bounds_row bounds = bounds_of(totals, load_horizon(&txn, session->id).ts);
	struct lane_span too_late = { 0 };
	txn_get_copy(&txn, lane_key(session->id, RECORD_LANE, LANE_OF_TOO_LATE), &too_late,
	             sizeof(too_late));
	struct lane_span damaged = { 0 };
	txn_get_copy(&txn, lane_key(session->id, RECORD_LANE, LANE_OF_DAMAGE), &damaged,
	             sizeof(damaged));
	txn_abort(&txn);
	struct session_summary summary = {
		.duration = bounds.end_ts > 0 ? bounds.end_ts - bounds.start_ts : NULL_INT,
		.expired_ns = bounds.start_ts - bounds_of(totals, 0).start_ts,
		.losses = session_describe(session).losses + too_late.count + damaged.count
	};
	for (size_t view = 0; view < VIEW_COUNT; view++)
		if (view != VIEW_LOSSES)
			summary.losses += totals[view].rows[TABLE_LOSS];
	return summary;
}
