/* Keeps each track's intervals in bounded memory. Neighbours are merged while together they are no
 * longer than the resolution, so a long interval stays exact among any number of short ones. */
#include <stdlib.h>

#include "daemon/reports/timeline.h"

/* A merged span takes the room of several plain ones on the page. */
#define MERGED_SPAN_COST 4

/* clang-format off */
#define SPAN_COLUMNS(X) \
	X(INT, track) X(INT, offset_ns) X(INT, dur_ns) X(INT, count) X(INT, gaps_ns) \
	X(REAL, mean) X(REAL, min) X(REAL, max) X(INT, utid)
SHAPE(span_row, SPAN_COLUMNS, 0);
/* clang-format on */

int64_t timeline_resolution(const struct timeline *timeline, int64_t n_columns)
{
	int64_t least = (window_length(&timeline->report->window) - 1) / n_columns + 1;
	int64_t power = 1;
	while (power <= least / 10)
		power *= 10;
	if (least > 5 * power)
		return 10 * power;
	return least > 2 * power ? 5 * power : least > power ? 2 * power : power;
}

static bool absorb(struct span *span, const struct span *next, int64_t resolution_ns)
{
	int64_t start = MIN(span->start, next->start);
	int64_t end = MAX(span->end, next->end);
	if (resolution_ns == 0 || end - start > resolution_ns)
		return false;
	span->start = start;
	span->end = end;
	span->count += next->count;
	span->covered_ns = saturating_add(span->covered_ns, next->covered_ns);
	span->min = MIN(span->min, next->min);
	span->max = MAX(span->max, next->max);
	span->area += next->area;
	return true;
}

static size_t merge_track(struct drawn_track *track, int64_t resolution_ns)
{
	struct span *spans = (void *)track->spans.data;
	size_t kept = 0;
	for (size_t i = 0; i < track->spans.size / sizeof(*spans); i++)
		if (kept == 0 || !absorb(&spans[kept - 1], &spans[i], resolution_ns))
			spans[kept++] = spans[i];
	/* Each track may be the busy one in turn, so none keeps its room. */
	struct buffer merged = { 0 };
	buffer_append(&merged, spans, kept * sizeof(*spans));
	buffer_done(&track->spans);
	track->spans = merged;
	return kept;
}

void timeline_coarsen(struct timeline *timeline, enum timeline_part which)
{
	struct part *part = &timeline->parts[which];
	part->resolution_ns = part->resolution_ns
	                              ? saturating_add(part->resolution_ns, part->resolution_ns)
	                              : timeline_resolution(timeline, MOST_COLUMNS);
	part->n_spans = 0;
	struct drawn_track *track;
	MAP_FOREACH(track, &timeline->tracks)
		if (track->part == which)
			part->n_spans += merge_track(track, part->resolution_ns);
}

static size_t most_spans(const struct timeline *timeline, const struct part *part)
{
	size_t detail = (size_t)timeline->detail;
	return part->resolution_ns ? MAX(detail / MERGED_SPAN_COST, 4 * part->n_tracks) : detail;
}

void timeline_add_interval(struct timeline *timeline, struct drawn_track *track, int64_t start,
                           int64_t end, double value)
{
	struct part *part = &timeline->parts[track->part];
	struct span span = {
		start, end, 1, end - start, value, value, value * (double)(end - start), NULL_INT
	};
	if (track->spans.size && absorb((struct span *)(track->spans.data + track->spans.size) - 1,
	                                &span, part->resolution_ns))
		return;
	buffer_append(&track->spans, &span, sizeof(span));
	part->n_spans++;
	while (part->n_spans > most_spans(timeline, part) && part->resolution_ns < INT64_MAX)
		timeline_coarsen(timeline, (enum timeline_part)track->part);
}

static void send_span(struct timeline *timeline, int64_t track, const struct span *span)
{
	bool varies = span->min < span->max;
	int64_t dur = span->end - span->start;
	timeline_row(timeline, &(struct span_row){ track, timeline_offset(timeline, span->start),
	                                           dur, span->count, MAX(dur - span->covered_ns, 0),
	                                           varies && span->covered_ns
	                                                   ? span->area / (double)span->covered_ns
	                                                   : span->min,
	                                           varies ? span->min : NULL_REAL,
	                                           varies ? span->max : NULL_REAL,
	                                           timeline_thread(timeline, span->utid) });
}

void timeline_send_spans(struct timeline *timeline)
{
	void **tracks = map_sorted(&timeline->tracks);
	timeline_table(timeline, &span_row_shape);
	for (size_t i = 0; i < timeline->tracks.count; i++) {
		const struct drawn_track *track = tracks[i];
		const struct span *spans = (const void *)track->spans.data;
		for (size_t j = 0; j < track->spans.size / sizeof(*spans); j++)
			send_span(timeline, track->row.track, &spans[j]);
	}
	free(tracks);
}
