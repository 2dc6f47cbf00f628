/* metrics: of one window, or of every run that a name or a label stands for. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/control/query.h"
#include "daemon/reports/marks.h"
#include "daemon/reports/metrics.h"
#include "pipeline/base/labels.h"

struct said {
	int64_t hash;
};
MAP_SHAPE(said, 1);

struct runs {
	struct query query;
	bool is_detailed;
	size_t count;
	struct map notes_said;

	/* Of the present run. */
	const char *mark;
	bool is_partial;
	struct buffer labels;
};

static void answer_metric(void *context, const struct metric *metric)
{
	struct runs *runs = context;
	struct answer *answer = runs->query.call->answer;
	answer_row(answer);
	answer_text(answer, session_describe(runs->query.session).name);
	answer_string(answer, metric->name);
	answer_text(answer, metric->subject);
	if (metric->is_real)
		answer_real(answer, metric->value.real);
	else
		answer_int(answer, metric->value.integer);
	answer_text(answer, metric->unit);
	if (runs->is_detailed) {
		answer_string(answer, runs->mark);
		answer_bytes(answer, buffer_bytes(&runs->labels));
		answer_int(answer, runs->query.window.since);
		answer_int(answer, runs->query.window.until);
	}
	answer_int(answer, metric->is_lossy || runs->is_partial);
}

static void note_once(void *context, const char *text)
{
	struct runs *runs = context;
	int64_t hash = text_hash(&(struct text){ text, strlen(text), 0 });
	if (!map_find(&runs->notes_said, &hash))
		answer_note(runs->query.call->answer, "%s", text);
	map_get(&runs->notes_said, &hash);
}

static void begin_table(struct runs *runs)
{
	struct answer_column columns[] = { { "session", NULL }, { "metric", NULL },
		                           { "subject", NULL }, { "value", NULL },
		                           { "unit", NULL },    { "mark", NULL },
		                           { "labels", NULL },  { "since", NULL },
		                           { "until", NULL },   { "lossy", NULL } };
	size_t count = ARRAY_SIZE(columns) - (runs->is_detailed ? 0 : 4);
	columns[count - 1].name = "lossy";
	answer_table(runs->query.call->answer, columns, count);
}

static bool lacks_its_end(const struct query *query, const struct marked_range *range)
{
	int64_t state = session_describe(query->session).state;
	if (state == SESSION_LIVE || query_option(query, "until"))
		return false;
	return range ? range->until == NULL_INT : state != SESSION_COMPLETE;
}

static void add_run(struct runs *runs, struct session *session, const struct marked_range *range)
{
	struct query *query = &runs->query;
	char *mark =
		range ? xasprintf("%.*s#%" PRId64, TEXT_PRINTF(range->name), range->number) : NULL;
	runs->mark = mark;
	runs->labels.size = 0;
	labels_append(&runs->labels, session_describe(session).labels);
	labels_append(&runs->labels, range ? range->labels : NULL);
	if (query->call->error.code == 0 && query_open(query, session, mark) == 0) {
		if (runs->count++ == 0)
			begin_table(runs);
		runs->is_partial = query->is_trimmed || lacks_its_end(query, range);
		if (runs->is_partial)
			answer_note(query->call->answer,
			            "session '%.*s' holds only a part of %s%s, so its metrics "
			            "count as lossy",
			            TEXT_PRINTF(session_describe(session).name),
			            mark ? "the mark " : "the run", mark ? mark : "");
		metrics_compute(&(struct metrics_request){ query->reader, query->window,
		                                           query_option(query, "metrics"),
		                                           answer_metric, note_once, runs },
		                &query->call->error);
	}
	free(mark);
}

/* A session is one run, unless the side or `mark` picks marks from it. */
static void add_runs_of_session(struct runs *runs, struct session *session, const char *side)
{
	const char *mark = query_option(&runs->query, "mark");
	struct session_record record = session_describe(session);
	bool session_matches = false;
	labels_compare(record.labels, side, &session_matches);
	session_matches |= bytes_equal(text_bytes(record.name), side);

	struct marks marks;
	size_t runs_before = runs->count;
	marks_load(&marks, session, &runs->query.call->error);
	for (const struct marked_range *range = marks.ranges; range < marks.ranges + marks.count;
	     range++) {
		bool matches = (mark && session_matches) || marked_range_is(range, side);
		labels_compare(range->labels, side, &matches);
		if (matches && (!mark || marked_range_is(range, mark)) &&
		    (range->until != NULL_INT || record.state != SESSION_LIVE))
			add_run(runs, session, range);
	}
	if (session_matches && !mark && runs->count == runs_before)
		add_run(runs, session, NULL);
	marks_done(&marks);
}

static void add_runs_of_side(struct runs *runs, const char *side)
{
	struct call *call = runs->query.call;
	size_t count;
	struct session **sessions = store_list_sessions(call->service->store, &count);
	for (size_t i = 0; i < count; i++) {
		add_runs_of_session(runs, sessions[i], side);
		session_release(sessions[i]);
	}
	free(sessions);
	if (runs->count == 0)
		error_set(&call->error, -ENOENT,
		          "no session or ended mark is named or labelled '%s'%s", side,
		          query_option(&runs->query, "mark") ? " and has that --mark" : "");
}

static void add_asked_run(struct runs *runs)
{
	struct call *call = runs->query.call;
	const char *mark = query_option(&runs->query, "mark");
	struct session *session = param_session(call);
	struct marks marks = { 0 };
	if (session && marks_load(&marks, session, &call->error) == 0) {
		const struct marked_range *range =
			mark ? marks_find(&marks, mark, &call->error) : NULL;
		add_run(runs, session, range);
	}
	marks_done(&marks);
	session_release(session);
}

void method_metrics(struct call *call)
{
	struct runs runs = { .is_detailed = param_flag(call, "detailed"),
		             .notes_said = MAP_OF(said) };
	query_init(&runs.query, call);
	const char *side = query_option(&runs.query, "runs");
	metrics_check_globs(query_option(&runs.query, "metrics"), &call->error);
	if (side)
		add_runs_of_side(&runs, side);
	else
		add_asked_run(&runs);
	query_end(&runs.query);
	map_done(&runs.notes_said);
	buffer_done(&runs.labels);
}
