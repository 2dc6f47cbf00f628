/* The tracks that have only spans: counters, frequencies, memory and losses. */
#include <inttypes.h>
#include <math.h>

#include "daemon/reports/timeline.h"
#include "pipeline/views/tracks.h"
#include "sinks/store/moment.h"

/* What has been decided about a stored track, for as many of them as are worth remembering. */
#define SLOTS 1024

struct counters {
	struct timeline *timeline;
	struct slot {
		int64_t key;               /* the track's id plus one */
		struct drawn_track *track; /* NULL if it is not drawn */
	} slots[SLOTS];
};

static void describe_counter(struct timeline *timeline, struct drawn_track *track,
                             const struct track_row *stored)
{
	struct pool *pool = &timeline->text_pool;
	struct bytes type = text_bytes(stored->type);
	const struct text *name = stored->name;
	track->row.kind = TEXT("counter");
	track->row.position = stored->id;
	track->row.unit = pool_add_text(pool, stored->_unit);
	track->row.description = pool_add_text(pool, stored->_description);
	if (bytes_equal(type, "cpu_frequency")) {
		track->row.kind = TEXT("frequency");
		track->row.position = unique_cpu(stored->machine_id, stored->_cpu);
		track->row.unit = TEXT("kHz");
		name = pool_printf(pool, "Cpu %" PRId64 " frequency", stored->_cpu);
	} else if (bytes_equal(type, "gpu_frequency")) {
		track->row.kind = TEXT("frequency");
		track->row.position = -1;
		name = TEXT("GPU frequency");
	} else if (!bytes_equal(type, "gpu_counter")) {
		track->row.kind = TEXT("memory");
		track->row.unit = TEXT("bytes");
	}
	if (stored->_gpu > 0)
		name = pool_printf(pool, "%.*s (GPU %" PRId64 ")", TEXT_PRINTF(name), stored->_gpu);
	if (stored->_upid != NULL_INT)
		timeline_give_process(timeline, track, stored->_upid);
	timeline_name_track(timeline, track, "", name, stored->machine_id);
}

/* A process's levels end with it. */
static int64_t end_of_levels(struct report *report, int64_t upid)
{
	struct scan scan = { 0 };
	scan_start_at_id(&scan, report->reader, TABLE_PROCESS, upid);
	const struct process_row *process = scan_next(&scan);
	int64_t end = process && process->end_ts != NULL_INT ? process->end_ts : INT64_MAX;
	scan_stop(&scan);
	return end;
}

static struct drawn_track *find_counter(struct timeline *timeline, int64_t track_id)
{
	struct report *report = timeline->report;
	struct scan scan = { 0 };
	scan_start_at_id(&scan, report->reader, TABLE_TRACK, track_id);
	const struct track_row *stored = scan_next(&scan);
	bool is_drawn = stored && !bytes_equal(text_bytes(stored->type), "cpu_idle") &&
	                end_of_levels(report, stored->_upid) > report->window.since;
	struct drawn_track *track =
		is_drawn ? timeline_track(timeline, PART_COUNTERS, track_id, 0) : NULL;
	if (track && !track->row.kind) {
		describe_counter(timeline, track, stored);
		track->pending.end =
			MIN(end_of_levels(report, stored->_upid), report->window.until);
	}
	scan_stop(&scan);
	return track;
}

static void end_level(struct timeline *timeline, struct drawn_track *track, int64_t ts)
{
	const struct span *level = &track->pending;
	if (track->has_pending && MIN(ts, level->end) > level->start)
		timeline_add_interval(timeline, track, level->start, MIN(ts, level->end),
		                      level->min);
}

static void take_sample(void *context, const void *any_row)
{
	struct counters *counters = context;
	struct timeline *timeline = counters->timeline;
	const struct counter_row *row = any_row;
	struct slot *slot = &counters->slots[row->track_id / VIEW_COUNT % SLOTS];
	if (slot->key != row->track_id + 1)
		*slot = (struct slot){ row->track_id + 1, find_counter(timeline, row->track_id) };
	struct drawn_track *track = slot->track;
	bool is_known = REAL_CELL(row->value).integer != NULL_INT && isfinite(row->value);
	if (!track || (is_known && track->has_pending && track->pending.min == row->value))
		return;
	end_level(timeline, track, row->ts);
	track->has_pending = is_known;
	track->pending.start = MAX(row->ts, timeline->report->window.since);
	track->pending.min = row->value;
}

static void copy_sampled_track(void *copies, const void *entry)
{
	if (((const struct track *)entry)->row != NO_ROW)
		map_put(copies, entry);
}

/* The samples themselves may be hours old, or gone with retention. */
static void take_first_values(struct counters *counters)
{
	const struct report *report = counters->timeline->report;
	struct map copies = MAP_OF(track);
	struct moment moment;
	moment_open(&moment, report->reader, VIEW_COUNTERS, report->window.since);
	moment_visit(&moment, LEDGER_TRACKS, copy_sampled_track, &copies);
	const struct track *track;
	MAP_FOREACH(track, &copies) {
		struct counter_row row = { .ts = report->window.since,
			                   .track_id = track->id,
			                   .value = track->value };
		if (track->looks_backward)
			row.value =
				moment_outcome(&moment, TABLE_COUNTER, track->row,
			                       COLUMN_OF(counter_row, value), INT_CELL(NULL_INT))
					.real;
		take_sample(counters, &row);
	}
	moment_close(&moment);
	map_done(&copies);
}

void timeline_gather_counters(struct timeline *timeline)
{
	const struct window *window = &timeline->report->window;
	struct counters counters = { .timeline = timeline };
	take_first_values(&counters);
	timeline_visit_rows(timeline, TABLE_COUNTER, window->since, window->limit - 1, take_sample,
	                    &counters);
	struct drawn_track *track;
	MAP_FOREACH(track, &timeline->tracks)
		if (track->part == PART_COUNTERS)
			end_level(timeline, track, INT64_MAX);
}

static void take_loss(struct timeline *timeline, enum view_id view, const struct loss_row *loss)
{
	const struct window *window = &timeline->report->window;
	int64_t end = saturating_add(loss->ts, MAX(loss->dur, 0));
	if (loss->ts >= window->limit || end < window->since)
		return;
	/* Only within a view do they come in order. */
	struct drawn_track *track = timeline_track(timeline, PART_LOSSES, text_hash(loss->cause),
	                                           MAX(loss->cpu, -1) * VIEW_COUNT + view);
	if (!track)
		return;
	if (!track->row.kind) {
		track->row.kind = TEXT("loss");
		track->row.position = loss->cpu;
		timeline_name_track(timeline, track, "", loss->cause, 0);
	}
	timeline_add_interval(timeline, track, MAX(loss->ts, window->since),
	                      MIN(end, window->until), 1);
}

void timeline_gather_losses(struct timeline *timeline)
{
	struct reader *reader = timeline->report->reader;
	const struct window *window = &timeline->report->window;
	for (enum view_id view = 0; view < VIEW_COUNT; view++) {
		struct page_range range = reader_segments(reader, view, 0, window->limit - 1);
		int64_t index = range.end;
		while (index > range.first &&
		       reader_segment(reader, view, index - 1)->totals.last_loss_end >=
		               window->since)
			index--;
		for (; index < range.end; index++) {
			struct page *page = reader_load(reader, TABLE_LOSS, view, index);
			for (size_t i = 0; page && i < page->count; i++)
				take_loss(timeline, view, (const void *)page_row(page, i));
			page_unpin(page);
		}
	}
}
