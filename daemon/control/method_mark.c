/* mark: begins or ends a range at the device's present time, or lists the ranges. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "daemon/attach/attachments.h"
#include "daemon/control/methods.h"
#include "daemon/reports/marks.h"
#include "daemon/sources/session_name.h"
#include "pipeline/base/labels.h"

/* A stream that is further behind the wall clock than this is a replay, not a device. */
#define MAX_LIVE_LAG_NS (60 * NS_PER_SECOND)
#define PATIENCE_NS (30 * NS_PER_SECOND)
#define POLL_MS 20

static void answer_ranges(struct answer *answer, struct session *session,
                          const struct marked_range *ranges, size_t count)
{
	static const struct answer_column columns[] = { { "session", NULL }, { "mark", NULL },
		                                        { "number", NULL },  { "since", NULL },
		                                        { "until", NULL },   { "dur_ns", "ns" },
		                                        { "labels", NULL } };
	answer_table(answer, columns, ARRAY_SIZE(columns));
	for (const struct marked_range *range = ranges; range < ranges + count; range++) {
		struct buffer labels = { 0 };
		labels_append(&labels, range->labels);
		answer_row(answer);
		answer_text(answer, session_describe(session).name);
		answer_text(answer, range->name);
		answer_int(answer, range->number);
		answer_int(answer, range->since);
		answer_int(answer, range->until);
		answer_int(answer,
		           range->until == NULL_INT ? NULL_INT : range->until - range->since);
		answer_bytes(answer, buffer_bytes(&labels));
		buffer_done(&labels);
	}
}

/* The first instant after all that has been sent. */
static int64_t end_of_data(struct call *call, struct session *session)
{
	sources_sync(&call->service->sources, session);
	struct reader *reader = reader_new(session, &call->caller->cancelled, &call->error);
	int64_t end = reader_begin(reader) == 0 ? reader_bounds(reader).end_ts : 0;
	reader_free(reader);
	return saturating_add(end, 1);
}

/* How far a device that cannot be flushed has run on since it last wrote, as far as is certain. */
static int64_t time_since_data(struct call *call, const struct session *session)
{
	size_t count;
	int64_t elapsed = 0;
	struct source_status *sources = sources_list(&call->service->sources, &count);
	for (size_t i = 0; i < count; i++) {
		int64_t written = sources[i].stream.latest_unix_ns;
		int64_t lag = written == NULL_INT ? -1 : wrapping_sub(unix_time_ns(), written);
		if (sources[i].session == session && lag >= 0 && lag <= MAX_LIVE_LAG_NS)
			elapsed = MIN(lag, monotonic_ns() - sources[i].last_read_at);
		session_release(sources[i].session);
	}
	free(sources);
	return elapsed;
}

static bool is_live(struct session *session)
{
	return session_describe(session).state == SESSION_LIVE;
}

static void await_data(struct call *call, struct session *session, int64_t ts)
{
	int64_t deadline = monotonic_ns() + PATIENCE_NS;
	while (end_of_data(call, session) < ts && is_live(session) && call->error.code == 0) {
		if (monotonic_ns() > deadline)
			error_set(&call->error, -ETIMEDOUT,
			          "the mark has ended, but after 30 s the source has not sent its "
			          "data");
		poll(&(struct pollfd){ call->caller->stop_fd, POLLIN, 0 }, 1, POLL_MS);
	}
}

static void set_edge(struct call *call, struct session *session, bool ends)
{
	struct pool pool = { 0 };
	struct session_record given = { 0 };
	struct bytes name;
	if (!param_string(call, "name", &name) || !is_valid_session_name(name))
		error_set(&call->error, -EINVAL,
		          "a mark's name is 1 to %d bytes, without control characters",
		          MAX_SESSION_NAME_SIZE);
	param_new_session(call, &given, &pool);
	enum flush_result flush = attachments_flush(call->service->attachments,
	                                            text_bytes(session_describe(session).name),
	                                            &call->caller->cancelled, &call->error);
	if (flush == FLUSHED_IN_PART && call->error.code == 0)
		answer_note(call->answer, "a data source on the device did not flush in time, so "
		                          "some of its data may come later");
	int64_t now = end_of_data(call, session);
	now = saturating_add(now, flush == NOT_ATTACHED ? time_since_data(call, session) : 0);
	if (!is_live(session))
		error_set(&call->error, -ESRCH,
		          "session '%.*s' has ended, and marks are set in a live one",
		          TEXT_PRINTF(session_describe(session).name));

	struct marked_range range = { given.name, 0, now, ends ? now : NULL_INT, given.labels };
	if (call->error.code == 0 && marks_store(session, &range, &pool, &call->error) == 0) {
		if (ends)
			await_data(call, session, range.until);
		answer_ranges(call->answer, session, &range, 1);
	}
	pool_done(&pool);
}

void method_mark(struct call *call)
{
	struct bytes edge;
	bool has_edge = param_string(call, "edge", &edge);
	if (has_edge && !bytes_equal(edge, "begin") && !bytes_equal(edge, "end"))
		error_set(&call->error, -EINVAL, "'edge' is begin or end");
	struct session *session = param_session(call);
	if (session && has_edge) {
		set_edge(call, session, bytes_equal(edge, "end"));
	} else if (session) {
		struct marks marks;
		if (marks_load(&marks, session, &call->error) == 0)
			answer_ranges(call->answer, session, marks.ranges, marks.count);
		marks_done(&marks);
	}
	session_release(session);
}
