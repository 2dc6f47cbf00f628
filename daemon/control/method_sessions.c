/* sessions, status and rm: looking after the store. */
#include <errno.h>
#include <stdlib.h>

#include "daemon/control/methods.h"
#include "daemon/log.h"
#include "pipeline/base/time.h"
#include "sinks/store/summary.h"

/* After this long without a byte, a source is waiting. */
#define SILENCE_NS (3 * NS_PER_SECOND)

static void answer_labels(struct answer *answer, const struct text *labels)
{
	struct buffer list = { 0 };
	struct bytes args = text_bytes(labels);
	for (struct arg label; args_take(&args, &label, NULL, NULL);) {
		buffer_append(&list, ",", list.size > 0);
		buffer_append(&list, label.key.at, bytes_size(label.key));
		buffer_append(&list, "=", 1);
		buffer_append(&list, label.string.at, bytes_size(label.string));
	}
	answer_bytes(answer, buffer_bytes(&list));
	buffer_done(&list);
}

void answer_sessions(struct answer *answer, struct session *const *sessions, size_t count)
{
	static const struct answer_column columns[] = {
		{ "name", NULL },
		{ "state", NULL },
		{ "started", "unix_ns" },
		{ "duration_ns", "ns" },
		{ "packets", NULL },
		{ "input_bytes", "bytes" },
		{ "stored_bytes", "bytes" },
		{ "losses", NULL },
		{ "pinned", NULL },
		{ "expired_ns", "ns" },
		{ "origin", NULL },
		{ "labels", NULL },
	};
	answer_table(answer, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < count; i++) {
		struct session_record record = session_describe(sessions[i]);
		struct session_summary summary = session_summarize(sessions[i]);
		answer_row(answer);
		answer_text(answer, record.name);
		answer_string(answer, session_state_name((enum session_state)record.state));
		answer_int(answer, record.started);
		answer_int(answer, summary.duration);
		answer_int(answer, record.packets);
		answer_int(answer, record.input_bytes);
		answer_int(answer, record.stored_bytes);
		answer_int(answer, summary.losses);
		answer_int(answer, record.is_pinned);
		answer_int(answer, summary.expired_ns);
		answer_text(answer, record.origin);
		answer_labels(answer, record.labels);
	}
}

void method_sessions(struct call *call)
{
	size_t count;
	struct session **sessions = store_list_sessions(call->service->store, &count);
	answer_sessions(call->answer, sessions, count);
	for (size_t i = 0; i < count; i++)
		session_release(sessions[i]);
	free(sessions);
}

static void answer_daemon(struct answer *answer, struct service *service,
                          const struct store_meters *meters)
{
	static const struct answer_column columns[] = {
		{ "version", NULL },        { "uptime_ns", "ns" },  { "store", NULL },
		{ "store_bytes", "bytes" }, { "sessions", NULL },   { "sources", NULL },
		{ "clients", NULL },        { "queries", NULL },    { "used_bytes", "bytes" },
		{ "max_bytes", "bytes" },   { "max_age_ns", "ns" }, { "expired_bytes", "bytes" },
		{ "paused", NULL },
	};
	answer_table(answer, columns, ARRAY_SIZE(columns));
	answer_row(answer);
	answer_string(answer, GTRACE_VERSION);
	answer_int(answer, monotonic_ns() - service->started_at);
	answer_string(answer, service->store->folder);
	answer_int(answer, environment_size(service->store->environment));
	answer_int(answer, (int64_t)store_count_sessions(service->store));
	answer_int(answer, (int64_t)service->sources.count);
	answer_int(answer, service->n_clients);
	answer_int(answer, service->n_queries);
	struct store_limits limits = service->store->limits;
	answer_int(answer, environment_used(service->store->environment));
	answer_int(answer, limits.max_size ? limits.max_size : NULL_INT);
	answer_int(answer, limits.max_age_ns ? limits.max_age_ns : NULL_INT);
	answer_int(answer, meters->expired_bytes);
	if (meters->is_full)
		answer_string(answer, shortage_name(meters->shortage));
	else
		answer_null(answer);
}

static void answer_source(struct answer *answer, const struct source_status *source, bool is_paused)
{
	struct session_record record = session_describe(source->session);
	int64_t now = monotonic_ns();
	int64_t silence = now - source->last_read_at;
	const struct rate_mark *since = &source->marks[0];
	double rate = (double)(source->bytes - since->bytes) * NS_PER_SECOND /
	              (double)MAX(now - since->at, 1);
	/* A finished file's events are as old as they are. */
	bool has_lag = source->total_bytes == NULL_INT && source->stream.latest_unix_ns != NULL_INT;
	answer_row(answer);
	answer_text(answer, record.name);
	answer_string(answer, is_paused                ? "paused"
	                      : source->is_catching_up ? "catching up"
	                      : silence < SILENCE_NS   ? "reading"
	                                               : "waiting");
	answer_int(answer, now - source->started_at);
	answer_int(answer, source->bytes);
	answer_int(answer, silence < SILENCE_NS ? (int64_t)rate : 0);
	answer_int(answer, source->stream.packets);
	answer_int(answer, has_lag ? wrapping_sub(unix_time_ns(), source->stream.latest_unix_ns)
	                           : NULL_INT);
	answer_int(answer, source->stream.latest_ts);
	answer_int(answer, source->stream.cpus_reported_until);
	answer_int(answer, MAX(session_summarize(source->session).losses, source->stream.losses));
	answer_text(answer, record.origin);
}

static const char *const remedies[] = {
	[SHORT_OF_DISK] = "they resume once the disk has room, or `rm` has removed a session",
	[SHORT_OF_CAP] = "they resume once a pinned session is unpinned or removed",
	[SHORT_FOR_READERS] = "they resume once it ends, and a query is stopped for that",
};

void method_status(struct call *call)
{
	static const struct answer_column columns[] = {
		{ "session", NULL },       { "state", NULL },          { "running_ns", "ns" },
		{ "read_bytes", "bytes" }, { "bytes_per_s", "bytes" }, { "packets", NULL },
		{ "lag_ns", "ns" },        { "latest_ts", NULL },      { "all_cpus_ts", NULL },
		{ "losses", NULL },        { "origin", NULL },
	};
	struct store_meters meters = store_read_meters(call->service->store);
	answer_daemon(call->answer, call->service, &meters);
	answer_table(call->answer, columns, ARRAY_SIZE(columns));
	size_t count;
	struct source_status *sources = sources_list(&call->service->sources, &count);
	for (size_t i = count; i-- > 0;) {
		answer_source(call->answer, &sources[i], meters.is_full);
		session_release(sources[i].session);
	}
	free(sources);
	answer_attachments(call);
	if (meters.is_full)
		answer_note(call->answer, "the sources are paused (%s); %s",
		            shortage_name(meters.shortage), remedies[meters.shortage]);
}

void method_rm(struct call *call)
{
	if (!param_string(call, "session", &(struct bytes){ 0 })) {
		error_set(&call->error, -EINVAL, "rm needs a 'session'");
		return;
	}
	struct session *session = param_session(call);
	if (!session)
		return;
	sources_stop(&call->service->sources, session);
	if (session_remove(session, &call->error) == 0)
		log_info("Session removed: name=%.*s", TEXT_PRINTF(session_describe(session).name));
	session_release(session);
}
