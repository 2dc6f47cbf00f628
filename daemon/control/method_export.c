#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "daemon/control/query.h"
#include "pipeline/base/quantity.h"
#include "pipeline/base/time.h"
#include "sinks/export/perfetto.h"
#include "sinks/store/raw.h"

static const struct answer_column bytes_column = { "bytes", NULL };

static bool answer_piece(void *context, struct bytes bytes)
{
	struct call *call = context;
	answer_row(call->answer);
	answer_blob(call->answer, bytes);
	if (call->caller->cancelled || call->answer->has_failed)
		error_set(&call->error, -ECANCELED, "cancelled");
	return call->error.code == 0;
}

/* The first of those params that the call has, or NULL. */
static const char *first_given(struct call *call, const char *const *keys)
{
	const msgpack_object_map *params = call->params ? &call->params->via.map : NULL;
	for (; params && *keys; keys++)
		for (uint32_t i = 0; i < params->size; i++)
			if (control_string_is(&params->ptr[i].key, *keys) &&
			    params->ptr[i].val.type != MSGPACK_OBJECT_NIL)
				return *keys;
	return NULL;
}

static int check_params(struct call *call, bool is_raw)
{
	static const char *const keys[] = { "around", "width", "since", "until",
		                            "last",   "mark",  "skip",  NULL };
	const char *any = first_given(call, keys);
	const char *bound = first_given(call, keys + 2);
	if (is_raw && any)
		return error_set(&call->error, -EINVAL,
		                 "--raw gives the whole of a session's bytes, so leave out --%s",
		                 any);
	if (any == keys[0] && bound)
		return error_set(&call->error, -EINVAL,
		                 "--around gives the window, so leave out --%s", bound);
	if (any == keys[1])
		return error_set(&call->error, -EINVAL, "--width goes with --around");
	return call->error.code;
}

static void export_raw(struct call *call)
{
	struct session *session = param_session(call);
	if (!session)
		return;
	sources_sync(&call->service->sources, session);
	answer_table(call->answer, &bytes_column, 1);
	raw_read(session, answer_piece, call, &call->error);
	session_release(session);
}

static int centre_window(struct query *query, const char *around)
{
	struct error *error = &query->call->error;
	const char *width_text = query_option(query, "width");
	int64_t width = NS_PER_SECOND;
	int64_t middle = 0;
	if (width_text && (!parse_span(width_text, &width) || width == 0))
		return error_set(error, -EINVAL, "--width takes a duration such as 500ms, not '%s'",
		                 width_text);
	if (window_parse_time(query->reader, "around", around, &middle, error) < 0)
		return error->code;
	char since[24];
	char until[24];
	snprintf(since, sizeof(since), "%" PRId64, MAX(saturating_add(middle, -(width / 2)), 0));
	snprintf(until, sizeof(until), "%" PRId64,
	         MAX(saturating_add(middle, width - width / 2), 0));
	if (window_resolve(&query->window, query->reader,
	                   &(struct window_text){ .since = since, .until = until }, error))
		answer_note(query->call->answer,
		            "the window was trimmed to [%" PRId64 ", %" PRId64
		            "), as the store holds no more of it",
		            query->window.since, query->window.until);
	return error->code;
}

static void export_window(struct query *query)
{
	struct call *call = query->call;
	const struct window *window = &query->window;
	struct trace_bounds_row held = reader_bounds(query->reader);
	if (window->since >= window->limit) {
		error_set(&call->error, -ENODATA,
		          "the window holds nothing: the session's rows are from %" PRId64
		          " to %" PRId64,
		          held.start_ts, held.end_ts);
		return;
	}
	/* Not every fact counts towards the bounds, so a window that reaches them goes beyond. That
	 * would never end in a live session. */
	bool is_live = session_describe(query->session).state == SESSION_LIVE;
	struct perfetto_request request = {
		.since = window->since > reader_origin(query->reader) ? window->since : 0,
		.limit = window->limit <= held.end_ts || is_live ? window->limit : INT64_MAX,
		.write = answer_piece,
		.context = call,
	};
	int64_t n_losses = reader_count_losses(query->reader, request.since, request.limit - 1);
	if (n_losses > 0)
		answer_note(call->answer,
		            "the window has %" PRId64 " %s; see the table loss, since a trace can "
		            "state only those that happened on the device",
		            n_losses, n_losses == 1 ? "loss" : "losses");
	answer_table(call->answer, &bytes_column, 1);
	call->answer->may_wait = NULL; /* the export writes only while it has let go of the store */
	perfetto_export(query->reader, &request, &call->error);
}

void method_export(struct call *call)
{
	bool is_raw = param_flag(call, "raw");
	if (check_params(call, is_raw) < 0)
		return;
	if (is_raw) {
		export_raw(call);
		return;
	}
	struct query query;
	int r = query_begin(&query, call);
	if (r == 0 && query_option(&query, "around"))
		r = centre_window(&query, query_option(&query, "around"));
	if (r == 0)
		export_window(&query);
	query_end(&query);
}
