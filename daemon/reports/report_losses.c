#include <inttypes.h>
#include <stdlib.h>

#include "daemon/reports/report.h"
#include "sinks/store/segment.h"

#define ANY_SOURCE (~0U)
/* Each segment with a loss costs a replay, and a few say enough. */
#define MOST_PAGES_TOLD 4

struct cause {
	int64_t hash;
	const struct text *name;
	int64_t count, first_ts;
};
MAP_SHAPE(cause, 1);

static unsigned sources_touched(const struct text *cause)
{
	static const struct {
		const char *prefix;
		unsigned sources;
	} narrow[] = {
		{ "ftrace_", SOURCE_FTRACE },
		{ "compact_sched_", SOURCE_FTRACE },
		{ "gpu_counters_", SOURCE_COUNTERS },
		{ "gpu_render_stage_", SOURCE_GPU_SLICES },
		{ "slice_", SOURCE_GPU_SLICES | SOURCE_FRAMES },
		{ "graphics_frame_", SOURCE_FRAMES },
		{ "frame_timeline_", SOURCE_FRAMES },
	};
	for (size_t i = 0; i < ARRAY_SIZE(narrow); i++)
		if (bytes_start_with(text_bytes(cause), narrow[i].prefix))
			return narrow[i].sources;
	return ANY_SOURCE;
}

/* Returns whether the page had any. */
static bool gather_page(struct report *report, const struct page *page, unsigned sources,
                        struct map *causes)
{
	bool found = false;
	for (size_t i = 0; page && i < page->count; i++) {
		const struct loss_row *loss = (const void *)page_row(page, i);
		if (loss->ts >= report->window.limit ||
		    saturating_add(loss->ts, loss->dur) < report->window.since ||
		    !(sources_touched(loss->cause) & sources) ||
		    (loss->machine_id != NULL_INT &&
		     !number_set_has(&report->machines, loss->machine_id)))
			continue;
		struct cause *cause = map_get(causes, KEY(text_hash(loss->cause)));
		cause->name = pool_add_text(&report->pool, loss->cause);
		cause->first_ts = cause->count++ ? MIN(cause->first_ts, loss->ts) : loss->ts;
		found = true;
	}
	return found;
}

/* From the window's end back, for as long as some loss reaches into it. Returns false if it gave
 * up. */
static bool gather_view(struct report *report, enum view_id view, unsigned sources,
                        struct map *causes)
{
	struct reader *reader = report->reader;
	struct page_range range = reader_segments(reader, view, 0, report->window.limit - 1);
	int told = 0;
	for (int64_t index = range.end;
	     index-- > range.first &&
	     reader_segment(reader, view, index)->totals.last_loss_end >= report->window.since;) {
		if (told == MOST_PAGES_TOLD)
			return false;
		struct page *page = reader_load(reader, TABLE_LOSS, view, index);
		told += gather_page(report, page, sources, causes);
		page_unpin(page);
	}
	return true;
}

void report_mind_losses(struct report *report, unsigned sources)
{
	static const unsigned view_sources[VIEW_COUNT] = { [VIEW_SCHED] = ANY_SOURCE,
		                                           [VIEW_GPU] = SOURCE_GPU_SLICES,
		                                           [VIEW_FRAMES] = SOURCE_FRAMES,
		                                           [VIEW_COUNTERS] = SOURCE_COUNTERS,
		                                           [VIEW_LOSSES] = ANY_SOURCE };
	struct map causes = MAP_OF(cause);
	bool is_complete = true;
	for (enum view_id view = 0; view < VIEW_COUNT; view++)
		if (view_sources[view] & sources)
			is_complete &= gather_view(report, view, sources, &causes);

	void **sorted = map_sorted(&causes);
	for (size_t i = 0; i < causes.count; i++) {
		const struct cause *cause = sorted[i];
		report_note(report,
		            "data was lost in this window: %.*s, %s%" PRId64
		            " time%s from ts %" PRId64 " on; the loss table has the details",
		            TEXT_PRINTF(cause->name), is_complete ? "" : "at least ", cause->count,
		            cause->count == 1 ? "" : "s", cause->first_ts);
	}
	report->is_lossy |= causes.count > 0;
	free(sorted);
	map_done(&causes);
}
