/* The args table, and extract_arg(). Args are stored with their rows, so this walks those. */
#include "daemon/sql/engine.h"
#include "daemon/sql/values.h"

enum {
	ID,
	ARG_SET_ID,
	FLAT_KEY,
	KEY,
	INT_VALUE,
	STRING_VALUE,
	REAL_VALUE,
	VALUE_TYPE,
	DISPLAY_VALUE
};

#define IDS_PER_SET 1024

struct args_table {
	sqlite3_vtab base;
	struct engine *engine;
};

struct args_cursor {
	sqlite3_vtab_cursor base;
	struct engine *engine;
	struct scan scan;
	enum table_id table;      /* being scanned */
	enum table_id next_table; /* TABLE_COUNT if there is none */
	struct arg_set set;
	size_t position;
};

static void result_value(sqlite3_context *context, const struct arg *arg)
{
	if (arg->type == ARG_INT || arg->type == ARG_UINT)
		sqlite3_result_int64(context, arg->integer);
	else if (arg->type == ARG_REAL)
		sqlite3_result_double(context, arg->real);
	else if (arg->type == ARG_STRING)
		result_text(context, arg->string);
}

static void extract_arg(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	struct engine *engine = sqlite3_user_data(context);
	const char *key = (const char *)sqlite3_value_text(argv[1]);
	int64_t id;
	if (!key || !value_as_integer(argv[0], &id))
		return;
	struct scan scan = { 0 };
	struct arg_set *set = &engine->extracted;
	arg_set_find(set, engine->reader, id, &scan);
	for (size_t i = 0; i < set->count; i++)
		if (bytes_equal(set->args[i].key, key))
			result_value(context, &set->args[i]);
	scan_stop(&scan);
	if (engine->error.code < 0)
		sqlite3_result_error_code(context, SQLITE_ERROR);
}

static int args_connect(sqlite3 *db, void *engine, int argc, const char *const *argv,
                        sqlite3_vtab **made, char **message)
{
	(void)argc, (void)argv, (void)message;
	int rc = sqlite3_declare_vtab(
		db, "CREATE TABLE x(id INT, arg_set_id INT, flat_key TEXT, key TEXT, int_value INT,"
		    " string_value TEXT, real_value REAL, value_type TEXT, display_value TEXT)");
	if (rc != SQLITE_OK)
		return rc;
	struct args_table *table = xcalloc(1, sizeof(*table));
	table->engine = engine;
	*made = &table->base;
	return SQLITE_OK;
}

static int args_best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
	enum { ARGS_PER_ROW = 10 };
	const struct reader *reader = ((struct args_table *)base)->engine->reader;
	info->estimatedRows = 1000;
	for (enum table_id table = 0; reader && table < TABLE_COUNT; table++)
		if (table_has_args(table))
			info->estimatedRows += ARGS_PER_ROW * reader_count_rows(reader, table);
	for (int i = 0; i < info->nConstraint; i++) {
		const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
		if (constraint->usable && constraint->iColumn == ARG_SET_ID &&
		    constraint->op == SQLITE_INDEX_CONSTRAINT_EQ) {
			info->aConstraintUsage[i].argvIndex = 1;
			info->estimatedRows = ARGS_PER_ROW;
			break;
		}
	}
	info->estimatedCost = (double)info->estimatedRows + 20;
	return SQLITE_OK;
}

static int args_open(sqlite3_vtab *table, sqlite3_vtab_cursor **made)
{
	struct args_cursor *cursor = xcalloc(1, sizeof(*cursor));
	cursor->engine = ((struct args_table *)table)->engine;
	*made = &cursor->base;
	return SQLITE_OK;
}

static int args_close(sqlite3_vtab_cursor *base)
{
	struct args_cursor *cursor = (struct args_cursor *)base;
	scan_stop(&cursor->scan);
	arg_set_done(&cursor->set);
	free(cursor);
	return SQLITE_OK;
}

static int args_eof(sqlite3_vtab_cursor *base)
{
	const struct args_cursor *cursor = (struct args_cursor *)base;
	return cursor->position >= cursor->set.count;
}

/* Moves on to a row that has args left, if there is one. */
static int settle(struct args_cursor *cursor)
{
	struct reader *reader = cursor->engine->reader;
	while (args_eof(&cursor->base) && cursor->engine->error.code == 0) {
		const void *row = scan_next(&cursor->scan);
		if (row) {
			arg_set_read(&cursor->set, reader, cursor->table, row);
			cursor->position = 0;
		} else if (cursor->next_table == TABLE_COUNT) {
			break;
		} else if (table_has_args(cursor->table = cursor->next_table++)) {
			scan_start(&cursor->scan, reader, SCAN_ALL(cursor->table));
		}
	}
	return cursor->engine->error.code == 0 ? SQLITE_OK : SQLITE_ERROR;
}

static int args_filter(sqlite3_vtab_cursor *base, int number, const char *plan, int argc,
                       sqlite3_value **argv)
{
	(void)number, (void)plan;
	struct args_cursor *cursor = (struct args_cursor *)base;
	int64_t id;
	scan_stop(&cursor->scan);
	cursor->position = cursor->set.count = 0;
	cursor->next_table = argc ? TABLE_COUNT : 0;
	if (argc && value_as_integer(argv[0], &id))
		arg_set_find(&cursor->set, cursor->engine->reader, id, &cursor->scan);
	if (!argc)
		engine_note_window(cursor->engine, 0, INT64_MAX);
	return settle(cursor);
}

static int args_next(sqlite3_vtab_cursor *base)
{
	struct args_cursor *cursor = (struct args_cursor *)base;
	cursor->position++;
	return settle(cursor);
}

static int args_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
	const struct args_cursor *cursor = (struct args_cursor *)base;
	uint64_t id = (uint64_t)cursor->set.id * IDS_PER_SET + cursor->position;
	*rowid = (sqlite3_int64)id;
	return SQLITE_OK;
}

static struct bytes flat_key(struct bytes key)
{
	static const char list[] = "command_buffers";
	return bytes_start_with(key, "command_buffers[") ? BYTES(list) : key;
}

static void result_display(sqlite3_context *context, const struct arg *arg)
{
	if (arg->type == ARG_STRING)
		result_text(context, arg->string);
	else if (arg->type == ARG_REAL)
		sqlite3_result_text(context, sqlite3_mprintf("%!.15g", arg->real), -1,
		                    sqlite3_free);
	else if (arg->type != ARG_NULL)
		sqlite3_result_text(context,
		                    sqlite3_mprintf(arg->type == ARG_UINT ? "%llu" : "%lld",
		                                    (long long)arg->integer),
		                    -1, sqlite3_free);
}

static int args_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
	static const char *const type_names[] = { [ARG_NULL] = "string",
		                                  [ARG_INT] = "int",
		                                  [ARG_UINT] = "uint",
		                                  [ARG_REAL] = "real",
		                                  [ARG_STRING] = "string" };
	static const int value_columns[] = { [ARG_NULL] = STRING_VALUE,
		                             [ARG_INT] = INT_VALUE,
		                             [ARG_UINT] = INT_VALUE,
		                             [ARG_REAL] = REAL_VALUE,
		                             [ARG_STRING] = STRING_VALUE };
	const struct args_cursor *cursor = (struct args_cursor *)base;
	const struct arg *arg = &cursor->set.args[cursor->position];
	sqlite3_int64 id = cursor->set.id;
	if (column == ID)
		args_rowid(base, &id);
	if (column == ID || column == ARG_SET_ID)
		sqlite3_result_int64(context, id);
	else if (column == FLAT_KEY || column == KEY)
		result_text(context, column == KEY ? arg->key : flat_key(arg->key));
	else if (column == VALUE_TYPE)
		sqlite3_result_text(context, type_names[arg->type], -1, SQLITE_STATIC);
	else if (column == DISPLAY_VALUE)
		result_display(context, arg);
	else if (column == value_columns[arg->type])
		result_value(context, arg);
	return SQLITE_OK;
}

int register_args(struct engine *engine)
{
	static const sqlite3_module module = {
		.xConnect = args_connect,
		.xBestIndex = args_best_index,
		.xDisconnect = free_table,
		.xOpen = args_open,
		.xClose = args_close,
		.xFilter = args_filter,
		.xNext = args_next,
		.xEof = args_eof,
		.xColumn = args_column,
		.xRowid = args_rowid,
	};
	int rc = sqlite3_create_module(engine->db, "args", &module, engine);
	if (rc != SQLITE_OK)
		return rc;
	return sqlite3_create_function(engine->db, "extract_arg", 2, SQLITE_UTF8, engine,
	                               extract_arg, NULL, NULL);
}
