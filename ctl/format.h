/* A format takes the tables of an answer row by row, as they arrive. */
#pragma once

#include <msgpack.h>

#include "ctl/unit.h"
#include "pipeline/base/error.h"

#define FORMAT_NAMES "table, csv, json or jsonl"

struct column {
	char *name;
	enum unit unit;
	bool takes_row_unit; /* instead */
};

struct table {
	struct column *columns; /* at least one */
	size_t n_columns;
	size_t n_tables_before; /* in this answer */
	uint64_t n_rows_before;
	size_t terminal_width; /* 0 unless standard output is a terminal */
	bool is_report;        /* so people get it rounded, and on a terminal drawn and fitted */
	enum unit row_unit;
	struct buffer *out;
	void *state; /* the format's own; it starts as the request's `format_state` */
};

struct format {
	const char *name;
	void (*begin)(struct table *table); /* optional */
	/* Optional: prints the rows that it holds back, as more may be long in coming. */
	void (*release)(struct table *table);
	/* One cell for each column: nil, a number, a string or binary. Borrowed for the call. */
	void (*row)(struct table *table, const msgpack_object *cells);
	void (*end)(
		struct table *table); /* optional; also called when an error cuts a table short */
};

extern const struct format format_table, format_csv, format_json, format_jsonl;

int format_find(const char *name, const struct format **ret_format, struct error *error);
