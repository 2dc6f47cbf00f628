/* The tables behind a timeline page (docs/timeline.md). Their size is bounded whatever the window:
 * a kind of row of which there are too many is sent as spans that each stand for several. */
#pragma once

#include "daemon/reports/report.h"
#include "sinks/store/scan.h"

extern const struct report_type timeline_report;

/* The rest is for its parts. */

enum timeline_part { PART_CPU, PART_GPU, PART_FRAMES, PART_COUNTERS, PART_LOSSES, PART_COUNT };

#define MOST_TRACKS 512 /* in each part */
/* At a coarser resolution, a track has about this many spans at most. */
#define MOST_COLUMNS 4000

/* Some intervals of one track, each of which has a value. */
struct span {
	int64_t start, end;
	int64_t count;
	int64_t covered_ns;
	double min, max;
	double area;  /* each value times its length */
	int64_t utid; /* on a CPU, the thread that ran longest */
};

/* clang-format off */
#define TIMELINE_TRACK_COLUMNS(X) \
	X(INT, track) X(TEXT, kind) X(TEXT, name) X(INT, position) X(TEXT, cluster) X(INT, upid) \
	X(INT, pid) X(TEXT, process) X(TEXT, unit) X(TEXT, description)
SHAPE_DECLARE(timeline_track, TIMELINE_TRACK_COLUMNS);
/* clang-format on */

struct drawn_track {
	int64_t part, key, other_key;
	struct timeline_track row;
	struct buffer spans;
	/* Its part's own: an interval whose end is not known yet. */
	struct span pending;
	int64_t has_pending;
};

struct timeline {
	struct report *report;
	int64_t detail; /* the most rows of one kind that are sent as they are */
	const struct column *columns[SHAPE_MAX_COLUMNS]; /* of the table being sent */
	struct map tracks, threads, texts;
	struct pool text_pool;
	size_t text_bytes;
	int64_t totals_step_ns; /* 0 unless CPU time is sent as totals */
	int64_t lacks_tracks, lacks_texts, lacks_args;
	struct part {
		int64_t resolution_ns; /* 0 while nothing is merged */
		size_t n_tracks, n_spans;
	} parts[PART_COUNT];
};

void timeline_table(struct timeline *timeline, const struct shape *shape);
void timeline_row(struct timeline *timeline, const void *row);

static inline int64_t timeline_offset(const struct timeline *timeline, int64_t ts)
{
	return ts - timeline->report->window.since;
}

/* The text's number in the table of texts. NULL stays NULL. */
int64_t timeline_text(struct timeline *timeline, const struct text *text);
/* Whether there is room for texts that the page can do without. */
bool timeline_has_room_for_args(struct timeline *timeline);
/* Puts the thread in the table of threads, and returns its utid. */
int64_t timeline_thread(struct timeline *timeline, int64_t utid);

/* NULL if the part has too many. The caller describes a new one, whose kind is NULL. */
struct drawn_track *timeline_track(struct timeline *timeline, enum timeline_part part, int64_t key,
                                   int64_t other_key);
/* Names a track `prefix` + `subject`, followed by its machine unless that is the first. */
void timeline_name_track(struct timeline *timeline, struct drawn_track *track, const char *prefix,
                         const struct text *subject, int64_t machine);
/* Returns the process's name, else its pid. */
const struct text *timeline_give_process(struct timeline *timeline, struct drawn_track *track,
                                         int64_t upid);

/* Spans (timeline_spans.c). */

/* The least of 1, 2 or 5 times a power of ten that cuts the window into at most that many. */
int64_t timeline_resolution(const struct timeline *timeline, int64_t n_columns);
/* Merges the part's spans from the start, rather than once there are too many. */
void timeline_coarsen(struct timeline *timeline, enum timeline_part which);
/* A track's intervals must come in time order. */
void timeline_add_interval(struct timeline *timeline, struct drawn_track *track, int64_t start,
                           int64_t end, double value);
void timeline_send_spans(struct timeline *timeline);

/* Reading (timeline_rows.c). */

typedef void timeline_visitor(void *context, const void *row);

/* How many rows of a table that one view makes begin in the window. */
int64_t timeline_count_rows(struct timeline *timeline, enum table_id table, enum view_id view);
/* Visits the rows that begin in [from, to]. */
void timeline_visit_rows(struct timeline *timeline, enum table_id table, int64_t from, int64_t to,
                         timeline_visitor *visit, void *context);
/* Visits, in time order, the rows from before `ts` that a ledger's `row` column names then. */
void timeline_visit_under_way(struct timeline *timeline, enum table_id table, enum view_id view,
                              size_t ledger, int64_t ts, timeline_visitor *visit, void *context);

/* Each of these sends its tables, even if they are empty, and gathers its spans. */
void timeline_send_cpus(struct timeline *timeline);
void timeline_send_gpu(struct timeline *timeline);
void timeline_send_frames(struct timeline *timeline);
/* These have only spans. */
void timeline_gather_counters(struct timeline *timeline);
void timeline_gather_losses(struct timeline *timeline);
