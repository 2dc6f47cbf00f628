#include <errno.h>
#include <inttypes.h>

#include "daemon/control/methods.h"
#include "daemon/reports/report.h"
#include "daemon/sql/values.h"

#define MAX_ROW_MIB 128

/* A column has a unit if it comes straight from a duration, or says so in its name. */
static struct answer_column describe_column(sqlite3_stmt *statement, int index)
{
	const char *name = sqlite3_column_name(statement, index);
	struct answer_column column = { name ? name : "", NULL };
	const char *type = sqlite3_column_decltype(statement, index);
	bool is_duration = type && strcmp(type, DURATION_TYPE) == 0;
	column.unit = is_duration ? "ns" : unit_of_column(column.name);
	return column;
}

static void answer_value(struct answer *answer, sqlite3_value *value)
{
	int type = sqlite3_value_type(value);
	if (type == SQLITE_INTEGER) {
		answer_exact_int(answer, sqlite3_value_int64(value));
	} else if (type == SQLITE_FLOAT) {
		answer_real(answer, sqlite3_value_double(value));
	} else if (type == SQLITE_NULL) {
		answer_null(answer);
	} else {
		const void *data = sqlite3_value_blob(value);
		size_t size = data ? (size_t)sqlite3_value_bytes(value) : 0;
		(type == SQLITE_TEXT ? answer_bytes : answer_blob)(answer, bytes_of(data, size));
	}
}

static bool answer_values(struct answer *answer, struct engine *engine, sqlite3_stmt *statement,
                          int n_columns)
{
	answer_row(answer);
	for (int i = 0; i < n_columns && engine->error.code == 0; i++) {
		answer_value(answer, sqlite3_column_value(statement, i));
		if (answer_row_size(answer) > MAX_ROW_MIB * MIB)
			engine_refuse(engine, "a row of the answer is larger than %d MiB",
			              MAX_ROW_MIB);
	}
	if (heap_check(&engine->error) < 0)
		answer_drop_row(answer);
	return engine->error.code == 0 && !answer->has_failed && !answer->is_spool_full;
}

static void run_statement(struct answer *answer, struct engine *engine, sqlite3_stmt *statement)
{
	int rc = sqlite3_step(statement);
	int n_columns = sqlite3_column_count(statement);
	if (n_columns > 0 && (rc == SQLITE_ROW || rc == SQLITE_DONE)) {
		struct answer_column *columns = xcalloc((size_t)n_columns, sizeof(*columns));
		for (int i = 0; i < n_columns; i++)
			columns[i] = describe_column(statement, i);
		answer_table(answer, columns, (size_t)n_columns);
		free(columns);
	}
	while (rc == SQLITE_ROW && answer_values(answer, engine, statement, n_columns))
		rc = sqlite3_step(statement);
	if (answer->has_failed)
		error_set(&engine->error, -ECANCELED, "the client has gone");
	if (answer->is_spool_full)
		error_set(&engine->error, -ENOSPC,
		          "the answer is being read too slowly, and there is no more room to keep "
		          "it meanwhile");
	int64_t losses = engine_finish(engine, statement);
	if (losses > 0)
		answer_note(answer,
		            "data was lost in the time that this answer covers (%" PRId64
		            " %s); the loss table has the details",
		            losses, losses == 1 ? "loss" : "losses");
}

static struct engine *engine_of(struct call *call)
{
	struct caller *caller = call->caller;
	if (!caller->engine)
		caller->engine = engine_new(&caller->cancelled, &call->error);
	return caller->engine;
}

static bool let_go_of_store(void *engine)
{
	return reader_pause(((struct engine *)engine)->reader);
}

void method_sql(struct call *call)
{
	struct bytes script;
	if (!param_string(call, "query", &script)) {
		error_set(&call->error, -EINVAL, "sql needs a 'query'");
		return;
	}
	struct session *session = param_session(call);
	struct engine *engine = session ? engine_of(call) : NULL;
	if (engine) {
		call->service->n_queries++;
		sources_sync(&call->service->sources, session);
		engine_begin(engine, session, script);
		call->answer->may_wait = let_go_of_store;
		call->answer->context = engine;
		for (sqlite3_stmt *statement; (statement = engine_next(engine));)
			run_statement(call->answer, engine, statement);
		call->answer->may_wait = NULL;
		engine_end(engine, &call->error);
		call->service->n_queries--;
	}
	session_release(session);
}

static void answer_column_name(void *answer, const char *table, const char *column)
{
	answer_row(answer);
	answer_string(answer, table);
	answer_string(answer, column);
}

void method_schema(struct call *call)
{
	static const struct answer_column columns[] = { { "table", NULL }, { "column", NULL } };
	/* Every session has the same tables, so one need only exist if it is named. */
	if (control_find(call->params, "session"))
		session_release(param_session(call));
	if (call->error.code < 0 || !engine_of(call))
		return;
	answer_table(call->answer, columns, ARRAY_SIZE(columns));
	engine_list_columns(call->caller->engine, answer_column_name, call->answer);
}
