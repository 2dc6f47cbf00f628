/* Small things that the virtual tables and functions share. */
#pragma once

#include <sqlite3.h>
#include <stdlib.h>

#include "pipeline/base/bytes.h"

/* The declared type of a column of nanoseconds. It has the affinity of an integer. */
#define DURATION_TYPE "DURATION INT"

enum reading { NOT_A_NUMBER, ROUNDED, EXACT };

/* A number, rounded down and clamped. */
static inline enum reading value_as_integer(sqlite3_value *value, int64_t *integer)
{
	int type = sqlite3_value_type(value);
	if (type == SQLITE_TEXT) {
		/* Converting the argument itself would change how the statement compares it. */
		sqlite3_value *copy = sqlite3_value_dup(value);
		enum reading reading = copy && sqlite3_value_numeric_type(copy) != SQLITE_TEXT
		                               ? value_as_integer(copy, integer)
		                               : NOT_A_NUMBER;
		sqlite3_value_free(copy);
		return reading;
	}
	*integer = sqlite3_value_int64(value);
	if (type != SQLITE_FLOAT)
		return type == SQLITE_INTEGER ? EXACT : NOT_A_NUMBER;
	double real = sqlite3_value_double(value);
	if (*integer > INT64_MIN && (double)*integer > real)
		--*integer;
	return (double)*integer == real && *integer != INT64_MAX ? EXACT : ROUNDED;
}

static inline void result_text(sqlite3_context *context, struct bytes text)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant */
	sqlite3_result_text(context, (const char *)text.at, (int)bytes_size(text),
	                    SQLITE_TRANSIENT);
}

static inline int free_table(sqlite3_vtab *table)
{
	free(table);
	return SQLITE_OK;
}
