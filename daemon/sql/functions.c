/* Perfetto's SQL functions, other than extract_arg(). */
#include <math.h>

#include "daemon/sql/engine.h"
#include "daemon/sql/values.h"
#include "pipeline/base/time.h"

static struct trace_bounds_row bounds(sqlite3_context *context)
{
	return reader_bounds(((struct engine *)sqlite3_user_data(context))->reader);
}

static void trace_start(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc, (void)argv;
	sqlite3_result_int64(context, bounds(context).start_ts);
}

static void trace_end(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc, (void)argv;
	sqlite3_result_int64(context, bounds(context).end_ts);
}

static void trace_dur(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc, (void)argv;
	sqlite3_result_int64(context, bounds(context).end_ts - bounds(context).start_ts);
}

static const struct time_unit {
	const char *name;
	int64_t ns;
} time_units[] = {
	{ "ns", 1 },
	{ "us", 1000 },
	{ "ms", NS_PER_MS },
	{ "s", NS_PER_SECOND },
	{ "min", 60 * NS_PER_SECOND },
	{ "hours", 3600 * NS_PER_SECOND },
	{ "days", 86400 * NS_PER_SECOND },
};

static void time_from_unit(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	const struct time_unit *unit = sqlite3_user_data(context);
	int type = sqlite3_value_numeric_type(argv[0]);
	int64_t ns;
	if (type == SQLITE_INTEGER &&
	    !__builtin_mul_overflow(sqlite3_value_int64(argv[0]), unit->ns, &ns))
		sqlite3_result_int64(context, ns);
	else if (type != SQLITE_NULL)
		sqlite3_result_double(context, sqlite3_value_double(argv[0]) * (double)unit->ns);
}

static void time_to_unit(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	const struct time_unit *unit = sqlite3_user_data(context);
	int type = sqlite3_value_numeric_type(argv[0]);
	if (type == SQLITE_INTEGER)
		sqlite3_result_int64(context, sqlite3_value_int64(argv[0]) / unit->ns);
	else if (type != SQLITE_NULL)
		sqlite3_result_double(context, sqlite3_value_double(argv[0]) / (double)unit->ns);
}

struct percentile {
	double *values; /* from SQLite, so that they count as the query's memory */
	size_t count, capacity;
	bool has_percent;
	double percent;
};

static bool is_number(sqlite3_value *value)
{
	int type = sqlite3_value_numeric_type(value);
	return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static bool make_room(struct percentile *state)
{
	if (state->count < state->capacity)
		return true;
	size_t capacity = state->capacity + state->capacity / 4 + 16;
	double *values = sqlite3_realloc64(state->values, capacity * sizeof(*values));
	if (!values)
		return false;
	state->values = values;
	state->capacity = capacity;
	return true;
}

static void percentile_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	struct percentile *state = sqlite3_aggregate_context(context, sizeof(*state));
	double percent = sqlite3_value_double(argv[1]);
	double value = sqlite3_value_double(argv[0]);
	if (!state || !make_room(state)) {
		sqlite3_result_error_nomem(context);
	} else if (!is_number(argv[1]) || percent < 0 || percent > 100) {
		sqlite3_result_error(context,
		                     "percentile()'s second argument must be from 0 to 100", -1);
	} else if (state->has_percent && percent != state->percent) {
		sqlite3_result_error(context,
		                     "percentile()'s second argument must be the same in every row",
		                     -1);
	} else if (sqlite3_value_type(argv[0]) == SQLITE_NULL) {
		return;
	} else if (!is_number(argv[0]) || isinf(value)) {
		sqlite3_result_error(context,
		                     "percentile()'s first argument must be a finite number", -1);
	} else {
		state->has_percent = true;
		state->percent = percent;
		state->values[state->count++] = value;
	}
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;
	return (a > b) - (a < b);
}

static double interpolate(double *values, size_t count, double percent)
{
	qsort(values, count, sizeof(*values), compare_doubles);
	double position = percent * (double)(count - 1) / 100;
	size_t below = (size_t)position;
	size_t above = MIN(below + 1, count - 1);
	return values[below] + (values[above] - values[below]) * (position - (double)below);
}

static void percentile_final(sqlite3_context *context)
{
	struct percentile *state = sqlite3_aggregate_context(context, 0);
	if (!state)
		return;
	/* This is also how a query that has failed lets go of its values. */
	const struct engine *engine = sqlite3_user_data(context);
	if (*engine->cancelled || heap_check(&(struct error){ 0 }) < 0)
		sqlite3_result_error_code(context, SQLITE_INTERRUPT);
	else if (state->count > 0)
		sqlite3_result_double(context,
		                      interpolate(state->values, state->count, state->percent));
	sqlite3_free(state->values);
}

static int define(struct engine *engine, const char *prefix, const char *name, int n_arguments,
                  const void *data, void (*function)(sqlite3_context *, int, sqlite3_value **))
{
	char *full_name = xasprintf("%s%s", prefix, name);
	/* The bounds hold for a statement, which is as long as SQLite keeps a result. */
	int rc = sqlite3_create_function(engine->db, full_name, n_arguments,
	                                 SQLITE_UTF8 | SQLITE_DETERMINISTIC, (void *)data, function,
	                                 NULL, NULL);
	free(full_name);
	return rc;
}

int register_functions(struct engine *engine)
{
	int rc = sqlite3_create_function(engine->db, "percentile", 2, SQLITE_UTF8, engine, NULL,
	                                 percentile_step, percentile_final);
	rc |= define(engine, "trace_", "start", 0, engine, trace_start);
	rc |= define(engine, "trace_", "end", 0, engine, trace_end);
	rc |= define(engine, "trace_", "dur", 0, engine, trace_dur);
	for (const struct time_unit *unit = time_units; unit < time_units + ARRAY_SIZE(time_units);
	     unit++) {
		rc |= define(engine, "time_from_", unit->name, 1, unit, time_from_unit);
		rc |= define(engine, "time_to_", unit->name, 1, unit, time_to_unit);
	}
	return rc;
}
