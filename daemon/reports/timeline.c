/* The timeline's order of tables, and those that its parts share: tracks, threads and texts. */
#include "daemon/reports/timeline.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_DETAIL 150000
#define LEAST_DETAIL 100
#define MOST_DETAIL 1000000
#define MANY_ROWS 100000000
#define LONGEST_NAME 200
#define LONGEST_TEXT 2000
#define MOST_TEXT_BYTES (2 * MIB)

/* clang-format off */
#define THREAD_COLUMNS(X) \
	X(INT, utid) X(INT, tid) X(TEXT, thread) X(INT, is_idle) X(INT, upid) X(INT, pid) \
	X(TEXT, process)
SHAPE(drawn_thread, THREAD_COLUMNS, 1);

#define TEXT_COLUMNS(X) X(INT, number) X(TEXT, text)
SHAPE(numbered_text, TEXT_COLUMNS, 1);

#define WINDOW_COLUMNS(X) \
	X(TEXT, session) X(INT, since) X(INT, dur_ns) X(INT, session_offset_ns) \
	X(INT, cpu_resolution_ns) X(INT, totals_step_ns) X(INT, gpu_resolution_ns) \
	X(INT, frames_resolution_ns) X(INT, counters_resolution_ns) \
	X(INT, lacks_tracks) X(INT, lacks_texts) X(INT, lacks_args)
SHAPE(drawn_window, WINDOW_COLUMNS, 0);
/* clang-format on */

SHAPE_DEFINE(timeline_track, TIMELINE_TRACK_COLUMNS, 1);
MAP_SHAPE(drawn_track, 3);

struct known_text {
	int64_t hash;
	struct numbered_text row;
};
MAP_SHAPE(known_text, 1);

struct known_thread {
	int64_t utid;
};
MAP_SHAPE(known_thread, 1);

void timeline_table(struct timeline *timeline, const struct shape *shape)
{
	struct report *report = timeline->report;
	const struct column **columns = timeline->columns;
	for (size_t i = 0; i < shape->n_columns; i++)
		columns[i] = &shape->columns[i];
	if (!report_has_failed(report))
		report->request->sink->columns(report->request->sink, columns, shape->n_columns);
}

void timeline_row(struct timeline *timeline, const void *row)
{
	struct report *report = timeline->report;
	if (!report_has_failed(report))
		report->request->sink->row(report->request->sink, row);
}

static const struct text *shortened(struct pool *pool, const struct text *text, int longest)
{
	return text && text->size > (size_t)longest
	               ? pool_printf(pool, "%.*s…", longest, text->data)
	               : pool_add_text(pool, text);
}

int64_t timeline_text(struct timeline *timeline, const struct text *text)
{
	if (!text)
		return NULL_INT;
	const struct known_text *known = map_find(&timeline->texts, KEY(text_hash(text)));
	if (known)
		return known->row.number;
	if (timeline->text_bytes > MOST_TEXT_BYTES) {
		timeline->lacks_texts = true;
		return NULL_INT;
	}
	struct known_text added = { text_hash(text),
		                    { (int64_t)timeline->texts.count,
		                      shortened(&timeline->text_pool, text, LONGEST_TEXT) } };
	timeline->text_bytes += added.row.text->size + sizeof(added);
	map_put(&timeline->texts, &added);
	return added.row.number;
}

bool timeline_has_room_for_args(struct timeline *timeline)
{
	timeline->lacks_args |= timeline->text_bytes > MOST_TEXT_BYTES / 2;
	return !timeline->lacks_args;
}

int64_t timeline_thread(struct timeline *timeline, int64_t utid)
{
	if (utid != NULL_INT)
		map_get(&timeline->threads, &utid);
	return utid;
}

struct drawn_track *timeline_track(struct timeline *timeline, enum timeline_part part, int64_t key,
                                   int64_t other_key)
{
	struct drawn_track *track = map_find(&timeline->tracks, KEY(part, key, other_key));
	if (track)
		return track;
	if (timeline->parts[part].n_tracks == MOST_TRACKS) {
		timeline->lacks_tracks = true;
		return NULL;
	}
	track = map_get(&timeline->tracks, KEY(part, key, other_key));
	row_set_null(&timeline_track_shape, &track->row);
	track->row.track = (int64_t)timeline->tracks.count - 1;
	timeline->parts[part].n_tracks++;
	return track;
}

void timeline_name_track(struct timeline *timeline, struct drawn_track *track, const char *prefix,
                         const struct text *subject, int64_t machine)
{
	struct pool *pool = &timeline->text_pool;
	subject = shortened(pool, subject, LONGEST_NAME);
	track->row.name = pool_printf(pool, "%s%.*s", prefix, TEXT_PRINTF(subject));
	if (machine > 0)
		track->row.name = pool_printf(pool, "%.*s (machine %" PRId64 ")",
		                              TEXT_PRINTF(track->row.name), machine);
}

const struct text *timeline_give_process(struct timeline *timeline, struct drawn_track *track,
                                         int64_t upid)
{
	const struct report_process *process = report_process(timeline->report, upid);
	track->row.upid = upid;
	track->row.pid = process->pid;
	track->row.process = shortened(&timeline->text_pool, process->name, LONGEST_NAME);
	if (process->name && process->name->size)
		return track->row.process;
	return process->pid == NULL_INT ? TEXT("(unknown process)")
	                                : pool_add_decimal(&timeline->text_pool, process->pid);
}

static void send_tracks(struct timeline *timeline)
{
	void **tracks = map_sorted(&timeline->tracks);
	timeline_table(timeline, &timeline_track_shape);
	for (size_t i = 0; i < timeline->tracks.count; i++) {
		struct timeline_track row = ((struct drawn_track *)tracks[i])->row;
		row.unit = shortened(&timeline->text_pool, row.unit, LONGEST_NAME);
		row.description = shortened(&timeline->text_pool, row.description, LONGEST_TEXT);
		if (row.kind)
			timeline_row(timeline, &row);
	}
	free(tracks);
}

static void send_threads(struct timeline *timeline)
{
	struct pool *pool = &timeline->text_pool;
	void **utids = map_sorted(&timeline->threads);
	timeline_table(timeline, &drawn_thread_shape);
	for (size_t i = 0; i < timeline->threads.count; i++) {
		const struct report_thread *thread =
			report_thread(timeline->report, *(int64_t *)utids[i]);
		const struct report_process *process = thread->process;
		timeline_row(timeline, &(struct drawn_thread){
					       thread->utid, thread->tid,
					       shortened(pool, thread->name, LONGEST_NAME),
					       thread->is_idle, process->upid, process->pid,
					       shortened(pool, process->name, LONGEST_NAME) });
	}
	free(utids);
}

static void send_texts(struct timeline *timeline)
{
	struct numbered_text *rows = xcalloc(timeline->texts.count, sizeof(*rows));
	const struct known_text *known;
	MAP_FOREACH(known, &timeline->texts)
		rows[known->row.number] = known->row;
	timeline_table(timeline, &numbered_text_shape);
	for (size_t i = 0; i < timeline->texts.count; i++)
		timeline_row(timeline, &rows[i]);
	free(rows);
}

static void send_window(struct timeline *timeline)
{
	struct report *report = timeline->report;
	const struct part *parts = timeline->parts;
	timeline_table(timeline, &drawn_window_shape);
	timeline_row(timeline,
	             &(struct drawn_window){
			     session_describe(reader_session(report->reader)).name,
			     report->window.since, window_length(&report->window),
			     report->window.since - reader_origin(report->reader),
			     parts[PART_CPU].resolution_ns, timeline->totals_step_ns,
			     parts[PART_GPU].resolution_ns, parts[PART_FRAMES].resolution_ns,
			     parts[PART_COUNTERS].resolution_ns, timeline->lacks_tracks,
			     timeline->lacks_texts, timeline->lacks_args });
}

static void note_shortcomings(struct timeline *timeline)
{
	static const char *const names[] = { "CPU slices", "GPU stages", "frames",
		                             "counter samples" };
	struct buffer merged = { 0 };
	for (size_t part = 0; part < ARRAY_SIZE(names); part++)
		if (timeline->parts[part].resolution_ns)
			buffer_printf(&merged, "%s%s", merged.size ? ", " : "", names[part]);
	if (merged.size)
		report_note(timeline->report,
		            "drawn at a coarser resolution, as there are over %" PRId64
		            " of them: %s; to see each, narrow the window or raise --detail",
		            timeline->detail, merged.data);
	buffer_done(&merged);
	if (timeline->lacks_tracks)
		report_note(timeline->report, "only the first %d tracks of each kind are drawn",
		            MOST_TRACKS);
	if (timeline->tracks.count == 0)
		report_note(timeline->report, "the window holds nothing to draw");
}

static void warn_of_wait(struct timeline *timeline)
{
	int64_t n_rows = timeline_count_rows(timeline, TABLE_SCHED, VIEW_SCHED) +
	                 timeline_count_rows(timeline, TABLE_GPU_SLICE, VIEW_GPU) +
	                 timeline_count_rows(timeline, TABLE_COUNTER, VIEW_COUNTERS);
	if (n_rows > MANY_ROWS)
		report_note(timeline->report,
		            "reading %" PRId64 " million rows will take a while; --last or --since "
		            "and --until draw less",
		            n_rows / 1000000);
}

static void run(struct report *report)
{
	struct timeline timeline = { .report = report,
		                     .detail = report_count(report, "detail", DEFAULT_DETAIL),
		                     .tracks = MAP_OF(drawn_track),
		                     .threads = MAP_OF(known_thread),
		                     .texts = MAP_OF(known_text) };
	report_refuse(report, "machine limit", "to a timeline");
	if (timeline.detail < LEAST_DETAIL || timeline.detail > MOST_DETAIL)
		error_set(report->error, -EINVAL, "--detail takes a number from %d to %d",
		          LEAST_DETAIL, MOST_DETAIL);
	if (report_has_failed(report))
		return;
	warn_of_wait(&timeline);
	timeline_send_cpus(&timeline);
	timeline_send_gpu(&timeline);
	timeline_send_frames(&timeline);
	timeline_gather_counters(&timeline);
	timeline_gather_losses(&timeline);
	timeline_send_spans(&timeline);
	send_tracks(&timeline);
	send_threads(&timeline);
	send_texts(&timeline);
	send_window(&timeline);
	note_shortcomings(&timeline);
	report_mind_losses(report, ~0U);

	struct drawn_track *track;
	MAP_FOREACH(track, &timeline.tracks)
		buffer_done(&track->spans);
	map_done(&timeline.tracks);
	map_done(&timeline.threads);
	map_done(&timeline.texts);
	pool_done(&timeline.text_pool);
}

const struct report_type timeline_report = { "timeline", "detail", run };
