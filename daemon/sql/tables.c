/* The store's tables as SQLite virtual tables. Ids and time make a plan cheaper. So does a join on
 * a thread, process or track, since the table is then grouped by that once. A filter on any other
 * column has to replay every page, and pricing it as an index would make SQLite repeat that for
 * each row of a join. SQLite checks ids and times again, so ours may let too much by. */
#include <stdlib.h>

#include "daemon/sql/engine.h"
#include "daemon/sql/grouping.h"
#include "daemon/sql/values.h"
#include "sinks/store/scan.h"

/* What each of a plan's arguments is used for. */
enum { BY_ID = 'i', AT_TIME = '=', FROM_TIME = '>', TO_TIME = '<', BY_FILTER = 'f' };
#define MAX_ARGUMENTS 8
/* For each row, where a scan costs 1. */
#define GROUPED_JOIN_COST 5
#define SORT_COST 8

struct plan {
	char uses[MAX_ARGUMENTS + 1];
	size_t filter_column;
	bool backward;
	struct grouping_plan grouping;
	bool groups_by_filter; /* once a cursor is filtered again */
	bool is_for_group_by;
};

struct definition_of_table {
	struct engine *engine;
	enum table_id table;
	const char *hidden_column;
};

struct sql_table {
	sqlite3_vtab base;
	struct engine *engine;
	enum table_id table;
	struct sql_column {
		enum { READS_INT, READS_REAL, READS_TEXT, READS_END } reading;
		size_t cell;
	} columns[SHAPE_MAX_COLUMNS];
};

struct sql_cursor {
	sqlite3_vtab_cursor base;
	struct scan scan;
	struct grouping *grouping; /* or NULL */
	const struct plan *plan;   /* of the last filter */
	const union cell *row;
};

static const char *declared_type(const struct column *column)
{
	if (column->flags & DURATION)
		return DURATION_TYPE;
	return column->type == TYPE_INT ? "INT" : column->type == TYPE_REAL ? "REAL" : "TEXT";
}

static struct sql_column reading_of(const struct shape *shape, size_t index)
{
	const struct column *column = &shape->columns[index];
	if (column->flags & ROW_END)
		return (struct sql_column){ READS_END, (size_t)shape_find(shape, "ts") };
	size_t cell = column->same_as ? (size_t)shape_find(shape, column->same_as) : index;
	return (struct sql_column){ column->type == TYPE_INT    ? READS_INT
		                    : column->type == TYPE_REAL ? READS_REAL
		                                                : READS_TEXT,
		                    cell };
}

static int table_connect(sqlite3 *db, void *context, int argc, const char *const *argv,
                         sqlite3_vtab **made, char **message)
{
	(void)argc, (void)argv, (void)message;
	const struct definition_of_table *definition = context;
	const struct shape *shape = tables[definition->table].shape;
	struct sql_table *table = xcalloc(1, sizeof(*table));
	table->engine = definition->engine;
	table->table = definition->table;
	struct buffer declaration = { 0 };
	/* Packed args come last, and are read through the args table. */
	for (size_t i = 0; i < shape->n_columns && shape->columns[i].type != TYPE_ARGS; i++) {
		const struct column *column = &shape->columns[i];
		bool is_hidden = column->flags & HIDDEN ||
		                 (int)i == shape_find(shape, definition->hidden_column);
		buffer_printf(&declaration, "%s\"%s\" %s%s", i ? ", " : "CREATE TABLE x(",
		              column->name, declared_type(column), is_hidden ? " HIDDEN" : "");
		table->columns[i] = reading_of(shape, i);
	}
	buffer_printf(&declaration, ")");
	int rc = sqlite3_declare_vtab(db, (const char *)declaration.data);
	buffer_done(&declaration);
	if (rc == SQLITE_OK)
		*made = &table->base;
	else
		free(table);
	return rc;
}

static bool is_time(const struct sql_table *table, int column)
{
	return tables[table->table].class == TIMED &&
	       column == (int)tables[table->table].time_column;
}

static bool is_id(const struct sql_table *table, int column)
{
	const struct table *declared = &tables[table->table];
	if (declared->class == SUMMARY)
		return false;
	return column < 0 || table->columns[column].cell == 0 ||
	       (declared->class == TIMED && column == shape_find(declared->shape, "arg_set_id"));
}

/* The letter for a constraint that we can use, else 0. */
static char use_of(const struct sql_table *table, const struct sqlite3_index_constraint *constraint)
{
	int column = constraint->iColumn;
	if (!constraint->usable)
		return 0;
	switch (constraint->op) {
	case SQLITE_INDEX_CONSTRAINT_EQ:
		if (is_id(table, column))
			return BY_ID;
		if (is_time(table, column))
			return AT_TIME;
		return column >= 0 && table->columns[column].reading == READS_INT ? BY_FILTER : 0;
	case SQLITE_INDEX_CONSTRAINT_GT:
	case SQLITE_INDEX_CONSTRAINT_GE:
		return is_time(table, column) ? FROM_TIME : 0;
	case SQLITE_INDEX_CONSTRAINT_LT:
	case SQLITE_INDEX_CONSTRAINT_LE:
		return is_time(table, column) ? TO_TIME : 0;
	default:
		return 0;
	}
}

static bool has_few_values(const struct sql_table *table, size_t cell)
{
	return tables[table->table].shape->columns[cell].flags & FEW_VALUES;
}

static void estimate(const struct sql_table *table, const char *plan, sqlite3_index_info *info)
{
	const struct reader *reader = table->engine->reader;
	double rows = reader ? (double)reader_count_rows(reader, table->table) + 10 : 1000;
	double overhead = tables[table->table].class == TIMED ? 20 : 1;
	if (strchr(plan, BY_ID) || strchr(plan, AT_TIME))
		rows = strchr(plan, BY_ID) ? 1 : 2;
	else if (strchr(plan, FROM_TIME) && strchr(plan, TO_TIME))
		rows = rows / 1000 + 5;
	else if (strchr(plan, FROM_TIME) || strchr(plan, TO_TIME))
		rows /= 2;
	info->estimatedRows = (sqlite3_int64)rows;
	/* Looking these up means sorting the whole join, which SQLite does not count for virtual
	 * tables. */
	if (tables[table->table].class == ENTITY && strchr(plan, BY_ID) && info->nOrderBy > 0 &&
	    info->aOrderBy->iColumn >= 0 &&
	    has_few_values(table, table->columns[info->aOrderBy->iColumn].cell))
		overhead += SORT_COST;
	info->estimatedCost = rows + overhead;
}

/* The cells that the statement reads. 0 if one is a text that a grouping could not keep. */
static uint32_t cells_to_group(const struct sql_table *table, sqlite3_uint64 columns_used)
{
	uint32_t cells = 1;
	for (size_t i = 0; i < SHAPE_MAX_COLUMNS; i++) {
		const struct sql_column *column = &table->columns[i];
		if (!(columns_used >> i & 1))
			continue;
		if (column->reading == READS_TEXT && !has_few_values(table, column->cell))
			return 0;
		cells |= (column->reading == READS_END ? 3U : 1U) << column->cell;
	}
	return cells;
}

/* Rows come in time order, or can be grouped and then be in time order within each group. */
static bool plan_order(const struct sql_table *table, const sqlite3_index_info *info,
                       struct plan *plan)
{
	const struct sqlite3_index_orderby *term = info->aOrderBy;
	const struct sqlite3_index_orderby *end = term + info->nOrderBy;
	struct grouping_plan grouping = { .cells = cells_to_group(table, info->colUsed) };
	bool may_group = grouping.cells && !strpbrk(plan->uses, (char[]){ BY_ID, AT_TIME, '\0' }) &&
	                 sqlite3_vtab_distinct((sqlite3_index_info *)info) < 2;
	for (; may_group && term < end && grouping.n_keys < MAX_GROUPING_KEYS &&
	       term->iColumn >= 0 && has_few_values(table, table->columns[term->iColumn].cell);
	     term++) {
		grouping.descends[grouping.n_keys] = term->desc;
		grouping.keys[grouping.n_keys++] = table->columns[term->iColumn].cell;
	}
	uint32_t makers = tables[table->table].views;
	if (term < end &&
	    (term + 1 < end || !is_time(table, term->iColumn) || makers & (makers - 1)))
		return false;
	plan->backward = term < end && term->desc;
	plan->grouping = grouping;
	return true;
}

static void plan_join(const struct sql_table *table, sqlite3_index_info *info, struct plan *plan)
{
	const struct reader *reader = table->engine->reader;
	const struct table *declared = &tables[table->table];
	uint32_t cells = cells_to_group(table, info->colUsed);
	if (!reader || declared->class != TIMED || !cells || info->orderByConsumed ||
	    strcmp(plan->uses, (char[]){ BY_FILTER, '\0' }) != 0)
		return;
	const char *name = declared->shape->columns[plan->filter_column].name;
	enum table_id entities = strcmp(name, "utid") == 0       ? TABLE_THREAD
	                         : strcmp(name, "upid") == 0     ? TABLE_PROCESS
	                         : strcmp(name, "track_id") == 0 ? TABLE_TRACK
	                                                         : TABLE_COUNT;
	if (entities == TABLE_COUNT)
		return;
	plan->groups_by_filter = true;
	plan->grouping = (struct grouping_plan){ cells, { plan->filter_column }, .n_keys = 1 };
	int64_t n_values = MAX(reader_count_rows(reader, entities), GROUPED_JOIN_COST + 1);
	info->estimatedRows = info->estimatedRows / n_values + 1;
	info->estimatedCost = info->estimatedCost * GROUPED_JOIN_COST / (double)n_values + 20;
}

static int table_best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
	const struct sql_table *table = (struct sql_table *)base;
	struct plan plan = { .filter_column = NO_FILTER };
	int n_arguments = 0;
	int filter = -1;
	for (int i = 0; i < info->nConstraint && n_arguments < MAX_ARGUMENTS; i++) {
		char use = use_of(table, &info->aConstraint[i]);
		/* SQLite would scan once for each value of an IN. */
		if (!use || (use == BY_FILTER &&
		             (plan.filter_column != NO_FILTER || sqlite3_vtab_in(info, i, -1))))
			continue;
		if (use == BY_FILTER) {
			filter = i;
			plan.filter_column = table->columns[info->aConstraint[i].iColumn].cell;
		}
		plan.uses[n_arguments++] = use;
		info->aConstraintUsage[i].argvIndex = n_arguments;
	}
	if (filter >= 0)
		info->aConstraintUsage[filter].omit = !strchr(plan.uses, BY_ID);
	info->orderByConsumed = info->nOrderBy > 0 && plan_order(table, info, &plan);
	plan.is_for_group_by = info->orderByConsumed && sqlite3_vtab_distinct(info) == 1;
	estimate(table, plan.uses, info);
	plan_join(table, info, &plan);
	/* SQLite takes it for a string, which its first member is, and passes on the pointer. */
	info->idxStr = sqlite3_malloc(sizeof(plan));
	info->needToFreeIdxStr = true;
	if (!info->idxStr)
		return SQLITE_NOMEM;
	memcpy(info->idxStr, &plan, sizeof(plan));
	return SQLITE_OK;
}

static int table_open(sqlite3_vtab *table, sqlite3_vtab_cursor **made)
{
	(void)table;
	struct sql_cursor *cursor = xcalloc(1, sizeof(*cursor));
	*made = &cursor->base;
	return SQLITE_OK;
}

static int table_close(sqlite3_vtab_cursor *base)
{
	struct sql_cursor *cursor = (struct sql_cursor *)base;
	scan_stop(&cursor->scan);
	grouping_free(cursor->grouping);
	free(cursor);
	return SQLITE_OK;
}

static int table_next(sqlite3_vtab_cursor *base)
{
	struct sql_cursor *cursor = (struct sql_cursor *)base;
	cursor->row = cursor->grouping ? grouping_next(cursor->grouping) : scan_next(&cursor->scan);
	return cursor->row || ((struct sql_table *)base->pVtab)->engine->error.code == 0
	               ? SQLITE_OK
	               : SQLITE_ERROR;
}

/* Returns false if no row can match. */
static bool narrow(struct scan_request *request, int64_t *id, char use, sqlite3_value *argument)
{
	int64_t value;
	/* In SQL every number is less than every text. */
	enum reading reading = value_as_integer(argument, &value);
	if (reading == NOT_A_NUMBER)
		return use == TO_TIME && sqlite3_value_type(argument) != SQLITE_NULL;
	if (use == AT_TIME || use == FROM_TIME)
		request->from = MAX(request->from, value);
	if (use == AT_TIME || use == TO_TIME)
		request->to = MIN(request->to, value);
	if (use == BY_FILTER)
		request->filter_value = value;
	if (use == BY_ID)
		*id = value;
	return use != BY_FILTER || (reading == EXACT && value != NULL_INT);
}

/* Under a GROUP BY of threads or the like, a join is going to ask for each. Then the first should
 * not get a scan of its own, unless that is quick. */
static bool expects_every_value(struct engine *engine, const struct scan_request *request)
{
	bool expects = engine->is_grouping_entities;
	engine->is_grouping_entities = false;
	return expects && !scan_skips_most_pages(engine->reader, request);
}

static int table_filter(sqlite3_vtab_cursor *base, int number, const char *planned, int argc,
                        sqlite3_value **argv)
{
	struct sql_cursor *cursor = (struct sql_cursor *)base;
	const struct sql_table *table = (struct sql_table *)base->pVtab;
	struct engine *engine = table->engine;
	const struct plan *plan = (const void *)planned;
	struct scan_request request = SCAN_ALL(table->table);
	(void)number;
	int64_t id = 0;
	bool by_id = false;
	cursor->row = NULL;
	bool is_joined = plan->groups_by_filter && plan == cursor->plan;
	cursor->plan = plan;
	if (!is_joined) {
		grouping_free(cursor->grouping);
		cursor->grouping = NULL;
	}
	for (int i = 0; i < argc; i++) {
		if (!narrow(&request, &id, plan->uses[i], argv[i]))
			return SQLITE_OK;
		by_id |= plan->uses[i] == BY_ID;
	}
	request.filter_column = plan->filter_column;
	is_joined |= plan->groups_by_filter && expects_every_value(engine, &request);
	if (is_joined)
		request.filter_column = NO_FILTER;
	engine->is_grouping_entities |=
		tables[table->table].class == ENTITY && plan->is_for_group_by;
	request.backward = plan->backward;
	if (by_id)
		scan_start_at_id(&cursor->scan, engine->reader, table->table, id);
	else if (!cursor->grouping)
		scan_start(&cursor->scan, engine->reader, request);
	if (!cursor->grouping && plan->grouping.n_keys > 0 && is_joined == plan->groups_by_filter)
		cursor->grouping = grouping_new(&cursor->scan, &plan->grouping,
		                                sqlite3_temp_directory, &engine->error);
	if (is_joined)
		grouping_select(cursor->grouping, request.filter_value);
	int rc = table_next(base);
	if (tables[table->table].class != TIMED || table->table == TABLE_LOSS)
		return rc;
	if (by_id && cursor->row)
		request.from = request.to = cursor->row[tables[table->table].time_column].integer;
	if ((!by_id || cursor->row) && request.from <= request.to)
		engine_note_window(engine, request.from, request.to);
	return rc;
}

static int table_eof(sqlite3_vtab_cursor *base)
{
	return !((struct sql_cursor *)base)->row;
}

static int table_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index)
{
	const struct sql_column *column = &((struct sql_table *)base->pVtab)->columns[index];
	const union cell *cell = ((struct sql_cursor *)base)->row + column->cell;
	if (column->reading == READS_TEXT) {
		if (cell->text)
			result_text(context, text_bytes(cell->text));
	} else if (column->reading == READS_END) {
		sqlite3_result_int64(context, wrapping_add(cell[0].integer, cell[1].integer));
	} else if (cell->integer == NULL_INT) {
		sqlite3_result_null(context);
	} else if (column->reading == READS_INT) {
		sqlite3_result_int64(context, cell->integer);
	} else {
		sqlite3_result_double(context, cell->real);
	}
	return SQLITE_OK;
}

static int table_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
	const struct sql_cursor *cursor = (struct sql_cursor *)base;
	const struct page *page = cursor->scan.page;
	bool has_ids = tables[((struct sql_table *)base->pVtab)->table].class != SUMMARY;
	*rowid = has_ids ? cursor->row->integer
	                 : (cursor->row - page->rows) / (ptrdiff_t)page->width;
	return SQLITE_OK;
}

static int define(struct engine *engine, const char *name, enum table_id table,
                  const char *hidden_column)
{
	static const sqlite3_module module = {
		.xConnect = table_connect,
		.xBestIndex = table_best_index,
		.xDisconnect = free_table,
		.xOpen = table_open,
		.xClose = table_close,
		.xFilter = table_filter,
		.xNext = table_next,
		.xEof = table_eof,
		.xColumn = table_column,
		.xRowid = table_rowid,
	};
	struct definition_of_table *definition = xmalloc(sizeof(*definition));
	*definition = (struct definition_of_table){ engine, table, hidden_column };
	return sqlite3_create_module_v2(engine->db, name, &module, definition, free);
}

int register_tables(struct engine *engine)
{
	int rc = define(engine, "sched_slice", TABLE_SCHED, "ts_end");
	for (enum table_id table = 0; rc == SQLITE_OK && table < TABLE_COUNT; table++)
		rc = define(engine, tables[table].name, table, NULL);
	return rc;
}
