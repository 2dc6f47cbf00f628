/* A table of the daemon's, held in memory and read by column name. */
#pragma once

#include "ctl/request.h"

/* It starts zeroed. */
struct sheet {
	char **names;
	size_t n_columns, n_rows;
	struct sheet_cell {
		msgpack_object number; /* nil unless it is one */
		char *raw, *text;      /* NULL unless it is a string */
	} * cells;
	size_t n_cells;
};

/* Sends the request, and keeps the table that has that many before it. */
int sheet_fetch(struct sheet *sheet, size_t n_tables_before, struct request *request,
                struct connection *connection, struct error *error);
void sheet_done(struct sheet *sheet);

/* For a NULL, or a row or column that is not there, these give NAN, -1 and "". */
double sheet_number(const struct sheet *sheet, size_t row, const char *column);
int64_t sheet_count(const struct sheet *sheet, size_t row, const char *column);
/* Safe for a terminal. */
const char *sheet_text(const struct sheet *sheet, size_t row, const char *column);
/* For giving back to the daemon. */
const char *sheet_raw(const struct sheet *sheet, size_t row, const char *column);
/* The first row with that raw text, else n_rows. */
size_t sheet_find(const struct sheet *sheet, const char *column, const char *text);
