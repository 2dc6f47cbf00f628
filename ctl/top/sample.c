#include "ctl/top/sample.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/time.h"

/* A CPU that is idle or offline reports nothing, so it is waited for only this long. */
#define LONGEST_CPU_LAG_NS NS_PER_SECOND
#define MOST_ROWS "5000"

static size_t find_session(const struct sheet *sessions, const char *name)
{
	if (name)
		return sheet_find(sessions, "name", name);
	for (size_t row = sessions->n_rows; row-- > 0;)
		if (strcmp(sheet_text(sessions, row, "state"), "live") == 0)
			return row;
	return sessions->n_rows - (sessions->n_rows > 0);
}

static bool is_same(const struct sample *a, const struct sample *b)
{
	static const char *const signs[] = { "started", "packets", "duration_ns", "stored_bytes" };
	bool same = b->error.code == 0 && a->question.last_ns == b->question.last_ns &&
	            a->question.by_thread == b->question.by_thread &&
	            sheet_count(&a->sources, a->source, "packets") ==
	                    sheet_count(&b->sources, b->source, "packets");
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		same &= sheet_count(&a->sessions, a->session, signs[i]) ==
		        sheet_count(&b->sessions, b->session, signs[i]);
	return same && strcmp(sample_session_name(a), sample_session_name(b)) == 0;
}

/* The newest events of a live session are only some CPUs', and would make the others look idle.
 * Returns -1 for the session's end. */
static int64_t end_of_window(const struct sample *sample)
{
	int64_t latest = sheet_count(&sample->sources, sample->source, "latest_ts");
	int64_t reported = sheet_count(&sample->sources, sample->source, "all_cpus_ts");
	int64_t lag = MIN(latest - reported, LONGEST_CPU_LAG_NS);
	bool has_room = sheet_count(&sample->sessions, sample->session, "duration_ns") > 2 * lag;
	return reported < 0 || latest < 0 || !has_room ? -1 : latest - lag;
}

static void fetch(struct sample *sample, struct connection *connection, struct sheet *sheet,
                  size_t n_tables_before, struct request *request)
{
	if (sample->error.code == 0)
		sheet_fetch(sheet, n_tables_before, request, connection, &sample->error);
	params_done(&request->params);
}

static void fetch_report(struct sample *sample, struct connection *connection, struct sheet *sheet,
                         const char *method, const char *by)
{
	struct request request = { .method = method };
	char until[24], last[24];
	snprintf(until, sizeof(until), "%" PRId64, end_of_window(sample));
	snprintf(last, sizeof(last), "%" PRId64 "ns", sample->question.last_ns);
	params_add_string(&request.params, "session", sample_session_name(sample));
	params_add_string(&request.params, "until", end_of_window(sample) < 0 ? NULL : until);
	params_add_string(&request.params, "last", sample->question.last_ns ? last : NULL);
	params_add_string(&request.params, "by", by);
	params_add_string(&request.params, "limit", MOST_ROWS);
	if (strcmp(method, "frames") == 0)
		params_add_flag(&request.params, "trend");
	fetch(sample, connection, sheet, 0, &request);
	sample->reports.is_lossy |= sheet_count(sheet, 0, "lossy") > 0;
}

/* The daemon may have trimmed the window, and only a report's percentages tell by how much. */
static int64_t window_length(const struct sample *sample)
{
	const struct sheet *users = &sample->reports.cpu_users;
	double length = 100 * sheet_number(users, 0, "cpu_ns") / sheet_number(users, 0, "core_pct");
	int64_t whole = sheet_count(&sample->sessions, sample->session, "duration_ns");
	if (length > 0 && length < 0x1p62)
		return llround(length);
	return sample->question.last_ns ? MIN(sample->question.last_ns, whole) : whole;
}

void sample_take(struct sample *sample, const struct sample *before, struct connection *connection)
{
	fetch(sample, connection, &sample->sessions, 0, &(struct request){ .method = "sessions" });
	fetch(sample, connection, &sample->sources, 1, &(struct request){ .method = "status" });
	sample->session = find_session(&sample->sessions, sample->question.session);
	sample->source = sheet_find(&sample->sources, "session", sample_session_name(sample));
	sample->is_same = sample->error.code == 0 && is_same(sample, before);
	if (sample->is_same || !sample_has_session(sample))
		return;

	struct reports *reports = &sample->reports;
	fetch_report(sample, connection, &reports->cpus, "cpu", "cpu");
	fetch_report(sample, connection, &reports->cpu_users, "cpu",
	             sample->question.by_thread ? "thread" : "process");
	fetch_report(sample, connection, &reports->gpus, "gpu", "gpu");
	fetch_report(sample, connection, &reports->gpu_users, "gpu", "process");
	fetch_report(sample, connection, &reports->memory, "memory", NULL);
	fetch_report(sample, connection, &reports->frames, "frames", NULL);
	reports->window_ns = window_length(sample);

	/* A CPU that was idle throughout has no row in the report. */
	struct request list = { .method = "sql" };
	params_add_string(&list.params, "session", sample_session_name(sample));
	params_add_string(
		&list.params, "query",
		"SELECT DISTINCT c.cpu AS cpu, cluster_type AS cluster FROM cpu c LEFT JOIN"
		" android_cpu_cluster_mapping USING (ucpu) ORDER BY 1");
	fetch(sample, connection, &reports->cpu_list, 0, &list);
}

void sample_done(struct sample *sample)
{
	struct reports *reports = &sample->reports;
	struct sheet *sheets[] = { &sample->sessions,   &sample->sources,    &reports->cpu_list,
		                   &reports->cpus,      &reports->cpu_users, &reports->gpus,
		                   &reports->gpu_users, &reports->memory,    &reports->frames };
	for (size_t i = 0; i < ARRAY_SIZE(sheets); i++)
		sheet_done(sheets[i]);
	free(sample->question.session);
	*sample = (struct sample){ 0 };
}

double sample_cpu_load(const struct sample *sample, const struct sheet *sheet, size_t row)
{
	double ns = sheet_number(sheet, row, "cpu_ns") + sheet_number(sheet, row, "open_ns");
	return sample->reports.window_ns > 0 ? 100 * ns / (double)sample->reports.window_ns : NAN;
}
