#include "daemon/control/query.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static bool append_scalar(struct buffer *text, const msgpack_object *value)
{
	if (value->type == MSGPACK_OBJECT_STR)
		buffer_append(text, value->via.str.ptr, value->via.str.size);
	else if (value->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
		buffer_printf(text, "%" PRIu64, value->via.u64);
	else if (value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
		buffer_printf(text, "%" PRId64, value->via.i64);
	else
		return false;
	return true;
}

static bool append_value(struct buffer *text, const msgpack_object *value)
{
	if (value->type != MSGPACK_OBJECT_ARRAY)
		return value->type == MSGPACK_OBJECT_BOOLEAN || append_scalar(text, value);
	for (uint32_t i = 0; i < value->via.array.size; i++) {
		buffer_append(text, ",", i > 0);
		if (!append_scalar(text, &value->via.array.ptr[i]))
			return false;
	}
	return true;
}

static void read_options(struct query *query)
{
	const msgpack_object *params = query->call->params;
	struct buffer text = { 0 };
	for (uint32_t i = 0; params && i < params->via.map.size; i++) {
		const msgpack_object *key = &params->via.map.ptr[i].key;
		const msgpack_object *value = &params->via.map.ptr[i].val;
		if (key->type != MSGPACK_OBJECT_STR || value->type == MSGPACK_OBJECT_NIL ||
		    value->type == MSGPACK_OBJECT_MAP ||
		    (value->type == MSGPACK_OBJECT_BOOLEAN && !value->via.boolean))
			continue;
		const char *name = pool_add_terminated(&query->pool, param_bytes(key));
		text.size = 0;
		if (!append_value(&text, value))
			error_set(&query->call->error, -EINVAL,
			          "'%s' must be a string, an integer or an array of those", name);
		*ARRAY_PUSH(query->options, query->n_options) =
			(struct report_option){ name, pool_add_terminated(&query->pool,
			                                                  buffer_bytes(&text)) };
	}
	buffer_done(&text);
}

const char *query_option(const struct query *query, const char *key)
{
	return report_option_find(query->options, query->n_options, key);
}

static bool never(void *context)
{
	(void)context;
	return false;
}

static bool let_go_of_store(void *reader)
{
	return reader_pause(reader);
}

void query_may_pause(struct query *query)
{
	query->call->answer->may_wait = let_go_of_store;
	query->call->answer->context = query->reader;
}

void query_init(struct query *query, struct call *call)
{
	*query = (struct query){ .call = call };
	call->service->n_queries++;
	call->answer->may_wait = never;
	read_options(query);
}

int query_open(struct query *query, struct session *session, const char *mark)
{
	struct call *call = query->call;
	if (session != query->session) {
		reader_free(query->reader);
		session_release(query->session);
		query->session = session_retain(session);
		sources_sync(&call->service->sources, session);
		query->reader = reader_new(session, &call->caller->cancelled, &call->error);
		if (reader_begin(query->reader) < 0)
			return call->error.code;
	}

	struct window_text text = { query_option(query, "since"), query_option(query, "until"),
		                    query_option(query, "last"), query_option(query, "skip"),
		                    mark };
	query->is_trimmed = window_resolve(&query->window, query->reader, &text, &call->error);
	struct trace_bounds_row held = reader_bounds(query->reader);
	if (query->is_trimmed && call->error.code == 0)
		answer_note(call->answer,
		            "the window was trimmed to [%" PRId64 ", %" PRId64
		            "), as the store holds only %" PRId64 " to %" PRId64,
		            query->window.since, query->window.until, held.start_ts, held.end_ts);
	return call->error.code;
}

int query_begin(struct query *query, struct call *call)
{
	query_init(query, call);
	struct session *session = param_session(call);
	if (session)
		query_open(query, session, query_option(query, "mark"));
	session_release(session);
	return call->error.code;
}

void query_end(struct query *query)
{
	struct call *call = query->call;
	if (call->answer->is_spool_full)
		error_set(&call->error, -ENOSPC,
		          "the answer is being read too slowly, and there is no more room to keep "
		          "it meanwhile");
	call->answer->may_wait = NULL;
	call->service->n_queries--;
	reader_free(query->reader);
	session_release(query->session);
	free(query->options);
	pool_done(&query->pool);
}

static void answer_columns(struct report_sink *sink, const struct column *const *columns,
                           size_t count)
{
	struct answer_sink *self = CONTAINER_OF(sink, struct answer_sink, sink);
	struct answer_column described[REPORT_MAX_COLUMNS];
	for (size_t i = 0; i < count; i++)
		described[i] = (struct answer_column){ columns[i]->name,
			                               unit_of_column(columns[i]->name) };
	answer_table(self->answer, described, count);
	self->columns = columns;
	self->n_columns = count;
}

static bool answer_cells(struct report_sink *sink, const union cell *cells)
{
	struct answer_sink *self = CONTAINER_OF(sink, struct answer_sink, sink);
	answer_row(self->answer);
	for (size_t i = 0; i < self->n_columns; i++) {
		if (column_is_text(self->columns[i]))
			answer_text(self->answer, cells[i].text);
		else if (self->columns[i]->type == TYPE_REAL && cells[i].integer != NULL_INT)
			answer_real(self->answer, cells[i].real);
		else
			answer_int(self->answer, cells[i].integer);
	}
	return !self->answer->has_failed && !self->answer->is_spool_full;
}

static void answer_remark(struct report_sink *sink, const char *text)
{
	answer_note(CONTAINER_OF(sink, struct answer_sink, sink)->answer, "%s", text);
}

struct answer_sink answer_sink_of(struct answer *answer)
{
	return (struct answer_sink){ { answer_columns, answer_cells, answer_remark },
		                     .answer = answer };
}
