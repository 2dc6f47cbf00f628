#include "daemon/sql/engine.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_VALUE_SIZE (64 * MIB)
#define STEPS_BETWEEN_CHECKS 10000

void sql_init(const char *folder)
{
	heap_install();
	sqlite3_temp_directory = sqlite3_mprintf("%s", folder);
}

static bool only_describes(const char *pragma)
{
	static const char *const allowed[] = { "table_info", "table_xinfo", "table_list",
		                               "index_list", "index_info",  "function_list" };
	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++)
		if (strcasecmp(pragma, allowed[i]) == 0)
			return true;
	return false;
}

/* The store's tables have no way to be written. What is left to guard is the file system. */
static int authorize(void *context, int action, const char *name, const char *detail,
                     const char *database, const char *trigger)
{
	(void)detail, (void)database, (void)trigger;
	struct engine *engine = context;
	switch (action) {
	case SQLITE_ATTACH:
	case SQLITE_DETACH:
		engine_refuse(engine, "SQL cannot touch files");
		return SQLITE_DENY;
	case SQLITE_CREATE_VTABLE:
		engine_refuse(engine, "virtual tables, such as SPAN_JOIN, are not supported");
		return SQLITE_DENY;
	case SQLITE_PRAGMA:
		if (only_describes(name))
			return SQLITE_OK;
		engine_refuse(engine, "PRAGMA %s is not allowed", name);
		return SQLITE_DENY;
	case SQLITE_CREATE_TABLE:
	case SQLITE_CREATE_TEMP_TABLE:
	case SQLITE_CREATE_VIEW:
	case SQLITE_CREATE_TEMP_VIEW:
	case SQLITE_DROP_VIEW:
	case SQLITE_DROP_VTABLE:
		if (!is_built_in(name))
			return SQLITE_OK;
		engine_refuse(engine, "%s is built in, and cannot be replaced or dropped", name);
		return SQLITE_DENY;
	default:
		return SQLITE_OK;
	}
}

static int should_stop(void *context)
{
	const struct engine *engine = context;
	return *engine->cancelled;
}

static int set_up(struct engine *engine)
{
	sqlite3 *db = engine->db;
	sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
	sqlite3_limit(db, SQLITE_LIMIT_LENGTH, MAX_VALUE_SIZE);
	sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 1, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DDL, 1, NULL);
	sqlite3_db_config(db, SQLITE_DBCONFIG_LEGACY_ALTER_TABLE, 1, NULL);
	sqlite3_drop_modules(db, (const char *[]){ "json_each", "json_tree", NULL });
	int rc = sqlite3_exec(db, "PRAGMA cache_size = -16384; PRAGMA threads = 1", NULL, NULL,
	                      NULL);
	int (*const steps[])(struct engine *) = { register_tables, register_args,
		                                  register_functions, create_views };
	for (size_t i = 0; rc == SQLITE_OK && i < ARRAY_SIZE(steps); i++)
		rc = steps[i](engine);
	sqlite3_set_authorizer(db, authorize, engine);
	sqlite3_progress_handler(db, STEPS_BETWEEN_CHECKS, should_stop, engine);
	return rc;
}

static void destroy(struct engine *engine)
{
	if (!engine)
		return;
	sqlite3_close(engine->db);
	arg_set_done(&engine->extracted);
	reader_free(engine->reader);
	free(engine);
}

static struct engine *make(struct error *error)
{
	struct engine *engine = xcalloc(1, sizeof(*engine));
	/* With no name, the database is a temporary file that exists only once it outgrows the
	 * cache. */
	int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
	if (sqlite3_open_v2("", &engine->db, flags, NULL) == SQLITE_OK &&
	    set_up(engine) == SQLITE_OK)
		return engine;
	error_set(error, -EIO, "cannot start SQLite: %s", sqlite3_errmsg(engine->db));
	destroy(engine);
	return NULL;
}

/* Making one takes as long as a small query, so each client that leaves makes the next one's. */
static _Atomic(struct engine *) spare;

struct engine *engine_new(const atomic_bool *cancelled, struct error *error)
{
	struct engine *engine = atomic_exchange(&spare, NULL);
	engine = engine ? engine : make(error);
	if (engine)
		engine->cancelled = cancelled;
	return engine;
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;
	destroy(engine);
	heap_begin_script();
	if (!spare)
		destroy(atomic_exchange(&spare, make(&(struct error){ 0 })));
}

static int fail_at(struct engine *engine, const char *place, const char *message)
{
	if (*engine->cancelled)
		return error_set(&engine->error, -ECANCELED, "cancelled");
	if (heap_check(&engine->error) < 0)
		return engine->error.code;
	const char *first_newline = engine->text ? strchr(engine->text, '\n') : NULL;
	if (!first_newline || !*skip_blanks(first_newline))
		return error_set(&engine->error, -EBADRQC, "%s", message);
	size_t line = 1;
	for (const char *at = engine->text; at < place && *at; at++)
		line += *at == '\n';
	return error_set(&engine->error, -EBADRQC, "line %zu: %s", line, message);
}

int engine_fail(struct engine *engine, const char *statement)
{
	int offset = sqlite3_error_offset(engine->db);
	return fail_at(engine,
	               statement && offset >= 0 ? statement + offset : engine->statement_start,
	               sqlite3_errmsg(engine->db));
}

int engine_refuse(struct engine *engine, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *message = xvasprintf(format, arguments);
	va_end(arguments);
	int r = fail_at(engine, engine->statement_start, message);
	free(message);
	return r;
}

int engine_begin(struct engine *engine, struct session *session, struct bytes script)
{
	engine->error.code = 0;
	engine->has_written = false;
	heap_begin_script();
	engine->rest = engine->statement_start = engine->text =
		xstrndup((const char *)script.at, bytes_size(script));
	engine->read_from = INT64_MAX;
	engine->read_to = -1;
	if (engine->reader && reader_session(engine->reader) != session) {
		reader_free(engine->reader);
		engine->reader = NULL;
	}
	if (!engine->reader)
		engine->reader = reader_new(session, engine->cancelled, &engine->error);
	if (strlen(engine->text) < bytes_size(script))
		return error_set(&engine->error, -EINVAL, "the query holds a NUL byte");
	return reader_begin(engine->reader);
}

sqlite3_stmt *engine_next(struct engine *engine)
{
	sqlite3_stmt *statement = NULL;
	while (!statement && engine->error.code == 0) {
		engine->rest = skip_blanks(engine->rest);
		while (*engine->rest == ';')
			engine->rest = skip_blanks(engine->rest + 1);
		const char *start = engine->statement_start = engine->rest;
		if (!*start)
			break;
		if (run_perfetto_statement(engine))
			engine->has_written |=
				strncasecmp(start, "INCLUDE", strlen("INCLUDE")) != 0;
		else if (sqlite3_prepare_v2(engine->db, start, -1, &statement, &engine->rest) !=
		         SQLITE_OK)
			engine_fail(engine, start);
	}
	return statement;
}

int64_t engine_finish(struct engine *engine, sqlite3_stmt *statement)
{
	/* What a statement without columns read is part of a later one's answer. */
	bool answers = sqlite3_column_count(statement) > 0;
	engine->is_grouping_entities = false;
	engine->has_written |= !sqlite3_stmt_readonly(statement);
	if (sqlite3_finalize(statement) != SQLITE_OK)
		engine_fail(engine, NULL);
	if (heap_check(&engine->error) < 0 || !answers || engine->read_from > engine->read_to)
		return 0;
	int64_t losses = reader_count_losses(engine->reader, engine->read_from, engine->read_to);
	engine->read_from = INT64_MAX;
	engine->read_to = -1;
	return losses;
}

int engine_end(struct engine *engine, struct error *error)
{
	reader_end(engine->reader);
	free(engine->text);
	engine->text = NULL;
	return engine->error.code < 0
	               ? error_set(error, engine->error.code, "%s", engine->error.message)
	               : 0;
}

static void list_table(struct engine *engine, const char *table,
                       void (*visit)(void *context, const char *table, const char *column),
                       void *context)
{
	sqlite3_stmt *columns = NULL;
	sqlite3_prepare_v2(engine->db, "SELECT name FROM pragma_table_info(?)", -1, &columns, NULL);
	sqlite3_bind_text(columns, 1, table, -1, SQLITE_STATIC);
	while (sqlite3_step(columns) == SQLITE_ROW)
		visit(context, table, (const char *)sqlite3_column_text(columns, 0));
	sqlite3_finalize(columns);
}

void engine_list_columns(struct engine *engine,
                         void (*visit)(void *context, const char *table, const char *column),
                         void *context)
{
	heap_begin_script();
	for (size_t i = 0; built_in_name(i); i++)
		list_table(engine, built_in_name(i), visit, context);
	sqlite3_stmt *created = NULL;
	sqlite3_prepare_v2(engine->db,
	                   "SELECT name FROM (SELECT * FROM sqlite_schema UNION ALL SELECT * FROM "
	                   "sqlite_temp_schema)"
	                   " WHERE type IN ('table', 'view')",
	                   -1, &created, NULL);
	while (sqlite3_step(created) == SQLITE_ROW) {
		const char *name = (const char *)sqlite3_column_text(created, 0);
		if (!is_built_in(name))
			list_table(engine, name, visit, context);
	}
	sqlite3_finalize(created);
}
