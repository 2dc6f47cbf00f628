/* Our tables as ClickHouse has them (docs/fleet.md).
 *
 * Rows go into NAME_rows, where the one with the highest row_version stands for its row_key. The
 * key is the row's place in its table, not its id: when a late fact redoes some rows, the new ones
 * overwrite the old, and all that can be left over lies past the new end. The view NAME shows only
 * the rows that stand. */
#pragma once

#include "pipeline/model/tables.h"

/* Two tables are ClickHouse's alone, and are numbered after ours. */
enum { FLEET_METRICS = TABLE_COUNT, FLEET_SESSIONS, FLEET_TABLE_COUNT };

/* clang-format off */
#define FLEET_SESSION_COLUMNS(X) \
	X(TEXT, state) \
	X(TEXT, origin) \
	X(INT, start_ts) \
	X(INT, end_ts) \
	X(INT, packets) \
	X(INT, input_bytes) \
	X(INT, losses) \
	X(INT, rows_expired) \
	X(INT, is_sent)
SHAPE_DECLARE(fleet_session, FLEET_SESSION_COLUMNS);

#define FLEET_METRIC_COLUMNS(X) \
	X(TEXT, mark) \
	X(INT, mark_number) \
	X(INT, since) \
	X(INT, until) \
	X(TEXT, metric) \
	X(TEXT, subject) \
	X(REAL, value) \
	X(TEXT, unit) \
	X(INT, lossy)
SHAPE_DECLARE(fleet_metric, FLEET_METRIC_COLUMNS);
/* clang-format on */

struct fleet_table {
	const char *name;
	size_t n_columns;
	struct fleet_column {
		const char *name;
		size_t cell;
		enum column_type type;
		bool is_nullable;
	} columns[SHAPE_MAX_COLUMNS];
};

/* Takes a table_id or one of the two above. False if that table is not sent. */
bool fleet_table_describe(size_t id, struct fleet_table *table);

/* What every row of a session starts with. */
struct fleet_identity {
	const char *rig;
	const struct text *session, *labels;
	uint64_t session_id;
	int64_t started; /* Unix nanoseconds */
};

/* A table may have several parts, each numbering its rows from 0: one for each view, or mark. */
static inline int64_t fleet_row_key(int64_t part, int64_t row)
{
	return part << 44 | row;
}

/* Appends the statements that make everything, each ended by a NUL. The last makes the view
 * `sessions`. With a cluster, they are for each of its servers. */
void fleet_sql_create(struct buffer *sql, const char *database, const char *cluster);

/* Each of these returns a statement to free. */
char *fleet_sql_insert(const char *database, const struct fleet_table *table);
char *fleet_sql_count_session(const char *database, const struct fleet_identity *identity);
/* Withdraws the rows with keys in [first, end) that are no newer than `version`. */
char *fleet_sql_withdraw(const char *database, const struct fleet_table *table,
                         const struct fleet_identity *identity, int64_t first, int64_t end,
                         int64_t version);
