#include "sinks/export/clickhouse_schema.h"

#include <inttypes.h>
#include <stdlib.h>

SHAPE_DEFINE(fleet_session, FLEET_SESSION_COLUMNS, 0);
SHAPE_DEFINE(fleet_metric, FLEET_METRIC_COLUMNS, 0);

/* rowbinary.c writes these, in this order. */
#define IDENTITY_COLUMNS "rig, session, session_id, session_start, label_keys, label_values"
#define COMMON_DECLARATIONS                                                       \
	"rig String, session String, session_id UInt64, session_start DateTime, " \
	"label_keys Array(String), label_values Array(String), row_key Int64, "   \
	"row_version Int64, row_removed UInt8"
#define ENGINE                                                                  \
	"ReplacingMergeTree(row_version) PARTITION BY toYYYYMM(session_start) " \
	"ORDER BY (rig, session, session_id, row_key)"

/* The tables that are sent, each with its columns that are never NULL. */
static const char *const required_columns[FLEET_TABLE_COUNT] = {
	[TABLE_SCHED] = " id ts dur cpu utid ",
	[TABLE_THREAD_STATE] = " id ts dur utid ",
	[TABLE_GPU_SLICE] = " id ts dur track_id ",
	[TABLE_FRAME_SLICE] = " id ts dur track_id ",
	[TABLE_EXPECTED_FRAME] = " id ts dur track_id ",
	[TABLE_ACTUAL_FRAME] = " id ts dur track_id ",
	[TABLE_VULKAN_MEMORY] = " id timestamp ",
	[TABLE_COUNTER] = " id ts track_id ",
	[TABLE_LOSS] = " id ts ",
	[TABLE_THREAD] = " utid ",
	[TABLE_PROCESS] = " upid ",
	[TABLE_TRACK] = " id ",
	[TABLE_MACHINE] = " id ",
	[TABLE_CPU] = " id ",
	[TABLE_GPU] = " id ",
	[FLEET_METRICS] = " mark mark_number since until metric lossy ",
	[FLEET_SESSIONS] = " state is_sent ",
};

/* How a row gets its names. They are joined when read, as a thread can be renamed at any time. */
static const struct join {
	const char *key, *table;
	const char *selected;
	const char *added;
	bool adds_upid;
} joins[] = {
	{ "utid", "thread", "utid, tid, name AS thread_name", "tid, thread_name", true },
	{ "track_id", "track", "id AS track_id, name AS track_name, type AS track_type, unit",
	  "track_name, track_type, unit", true },
	{ "upid", "process", "toNullable(upid) AS upid, pid, name AS process_name",
	  "pid, process_name", false },
};

bool fleet_table_describe(size_t id, struct fleet_table *table)
{
	if (!required_columns[id])
		return false;
	const struct shape *shape = id == FLEET_METRICS    ? &fleet_metric_shape
	                            : id == FLEET_SESSIONS ? &fleet_session_shape
	                                                   : tables[id].shape;
	table->name = id == FLEET_METRICS    ? "metrics"
	              : id == FLEET_SESSIONS ? "sessions"
	                                     : tables[id].name;
	table->n_columns = 0;
	for (size_t i = 0; i < shape->n_columns; i++) {
		const struct column *column = &shape->columns[i];
		if (column->type == TYPE_ARGS || column->same_as || column->flags & ROW_END ||
		    strstr(column->name, "arg_set_id"))
			continue;
		char *word = xasprintf(" %s ", column->name);
		table->columns[table->n_columns++] =
			(struct fleet_column){ column->name + (*column->name == '_'), i,
			                       column->type, !strstr(required_columns[id], word) };
		free(word);
	}
	return true;
}

static bool has_column(const struct fleet_table *table, const char *name)
{
	for (size_t i = 0; i < table->n_columns; i++)
		if (strcmp(table->columns[i].name, name) == 0)
			return true;
	return false;
}

static void put_column_names(struct buffer *sql, const struct fleet_table *table)
{
	for (size_t i = 0; i < table->n_columns; i++)
		buffer_printf(sql, ", `%s`", table->columns[i].name);
}

static void end_statement(struct buffer *sql)
{
	buffer_append(sql, "", 1);
}

static void create_table(struct buffer *sql, const char *database, const struct fleet_table *table)
{
	static const char *const types[] = {
		[TYPE_INT] = "Int64", [TYPE_REAL] = "Float64", [TYPE_TEXT] = "String"
	};
	buffer_printf(sql, "CREATE TABLE IF NOT EXISTS `%s`.%s_rows (" COMMON_DECLARATIONS,
	              database, table->name);
	for (const struct fleet_column *column = table->columns;
	     column < table->columns + table->n_columns; column++)
		buffer_printf(sql, column->is_nullable ? ", `%s` Nullable(%s)" : ", `%s` %s",
		              column->name, types[column->type]);
	buffer_printf(sql, ")\nENGINE = " ENGINE);
	end_statement(sql);

	buffer_printf(sql, "CREATE VIEW IF NOT EXISTS `%s`.%s AS\nSELECT " IDENTITY_COLUMNS,
	              database, table->name);
	put_column_names(sql, table);
	buffer_printf(sql, "\nFROM `%s`.%s_rows FINAL WHERE row_removed = 0", database,
	              table->name);
	end_statement(sql);
}

/* Old servers take one join in each SELECT, so they nest. False if the table names nothing. */
static bool create_named_view(struct buffer *sql, const char *database,
                              const struct fleet_table *table)
{
	struct buffer columns = { 0 };
	buffer_printf(&columns, IDENTITY_COLUMNS);
	put_column_names(&columns, table);
	char *query = NULL;
	bool has_upid = has_column(table, "upid");
	for (const struct join *join = joins; join < joins + ARRAY_SIZE(joins); join++) {
		if (join->adds_upid ? !has_column(table, join->key) : !has_upid)
			continue;
		const char *upid = has_upid ? "" : ", upid";
		has_upid = true;
		char *left = query ? xasprintf("(%s)", query)
		                   : xasprintf("`%s`.%s", database, table->name);
		buffer_printf(&columns, ", %s%s", join->added, upid);
		free(query);
		query = xasprintf(
			"SELECT %s\nFROM %s AS facts_by_%s\nANY LEFT JOIN (SELECT "
			"session_id, %s%s FROM `%s`.%s) AS %s_names USING (session_id, %s)",
			columns.data, left, join->key, join->selected, upid, database, join->table,
			join->table, join->key);
		free(left);
	}
	bool has_names = query;
	if (has_names) {
		buffer_printf(sql, "CREATE VIEW IF NOT EXISTS `%s`.%s_with_names AS\n%s", database,
		              table->name, query);
		end_statement(sql);
	}
	free(query);
	buffer_done(&columns);
	return has_names;
}

/* Not IF NOT EXISTS: a plain table that a rig has made there must not pass for this one. A whole
 * session goes to one shard, so that FINAL and the joins see all that they need. */
static void distribute(struct buffer *sql, const char *database, const char *cluster,
                       const char *name, const char *suffix)
{
	buffer_printf(sql,
	              "CREATE TABLE `%1$s`.%3$s%4$s AS `%1$s_shard`.%3$s%4$s\n"
	              "ENGINE = Distributed('%2$s', '%1$s_shard', '%3$s%4$s'%5$s)",
	              database, cluster, name, suffix,
	              strcmp(suffix, "_rows") == 0 ? ", session_id" : "");
	end_statement(sql);
}

static void create_database(struct buffer *sql, const char *database)
{
	buffer_printf(sql, "CREATE DATABASE IF NOT EXISTS `%s`", database);
	end_statement(sql);
}

void fleet_sql_create(struct buffer *sql, const char *database, const char *cluster)
{
	char *local = xasprintf("%s%s", database, cluster ? "_shard" : "");
	struct fleet_table table;
	bool has_names[FLEET_TABLE_COUNT] = { 0 };
	create_database(sql, local);
	for (size_t id = 0; id < FLEET_SESSIONS; id++)
		if (fleet_table_describe(id, &table))
			create_table(sql, local, &table);
	for (size_t id = 0; id < VIEW_TABLE_COUNT; id++)
		has_names[id] = tables[id].class == TIMED && fleet_table_describe(id, &table) &&
		                create_named_view(sql, local, &table);
	fleet_table_describe(FLEET_SESSIONS, &table);
	create_table(sql, local, &table);
	free(local);
	if (!cluster)
		return;
	create_database(sql, database);
	for (size_t id = 0; id < FLEET_TABLE_COUNT; id++) {
		if (!fleet_table_describe(id, &table))
			continue;
		distribute(sql, database, cluster, table.name, "_rows");
		if (has_names[id])
			distribute(sql, database, cluster, table.name, "_with_names");
		distribute(sql, database, cluster, table.name, "");
	}
}

char *fleet_sql_insert(const char *database, const struct fleet_table *table)
{
	struct buffer sql = { 0 };
	buffer_printf(&sql, "INSERT INTO `%s`.%s_rows (" IDENTITY_COLUMNS ", row_key, row_version",
	              database, table->name);
	put_column_names(&sql, table);
	buffer_printf(&sql, ") FORMAT RowBinary");
	return (char *)sql.data;
}

/* Every byte is escaped, so none can end the string. */
static void put_string(struct buffer *sql, struct bytes text)
{
	buffer_printf(sql, "'");
	for (; text.at < text.end; text.at++)
		buffer_printf(sql, "\\x%02x", *text.at);
	buffer_printf(sql, "'");
}

static void put_session_filter(struct buffer *sql, const struct fleet_identity *identity)
{
	buffer_printf(sql, " WHERE session_id = %" PRIu64 " AND rig = ", identity->session_id);
	put_string(sql, string_bytes(identity->rig));
	buffer_printf(sql, " AND session = ");
	put_string(sql, text_bytes(identity->session));
}

char *fleet_sql_count_session(const char *database, const struct fleet_identity *identity)
{
	struct buffer sql = { 0 };
	buffer_printf(&sql, "SELECT count() FROM `%s`.sessions_rows", database);
	put_session_filter(&sql, identity);
	return (char *)sql.data;
}

char *fleet_sql_withdraw(const char *database, const struct fleet_table *table,
                         const struct fleet_identity *identity, int64_t first, int64_t end,
                         int64_t version)
{
	struct buffer sql = { 0 };
	buffer_printf(&sql,
	              "INSERT INTO `%1$s`.%2$s_rows (" IDENTITY_COLUMNS
	              ", row_key, row_version, row_removed) SELECT " IDENTITY_COLUMNS
	              ", row_key, toInt64(%3$" PRId64 "), toUInt8(1) FROM `%1$s`.%2$s_rows",
	              database, table->name, version);
	put_session_filter(&sql, identity);
	buffer_printf(&sql,
	              " AND row_key >= %" PRId64 " AND row_key < %" PRId64
	              " AND row_version <= %" PRId64 " AND row_removed = 0",
	              first, end, version);
	return (char *)sql.data;
}
