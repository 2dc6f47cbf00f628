#include "ctl/top/sheet.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/text.h"

/* More than a screen can show. */
#define LONGEST_TEXT 1024

struct collector {
	struct sheet *sheet;
	size_t n_tables_before;
};

static void take_columns(struct table *table)
{
	const struct collector *collector = table->state;
	struct sheet *sheet = collector->sheet;
	if (table->n_tables_before != collector->n_tables_before)
		return;
	for (size_t i = 0; i < table->n_columns; i++)
		*ARRAY_PUSH(sheet->names, sheet->n_columns) =
			xasprintf("%s", table->columns[i].name);
}

static void take_row(struct table *table, const msgpack_object *cells)
{
	const struct collector *collector = table->state;
	struct sheet *sheet = collector->sheet;
	if (table->n_tables_before != collector->n_tables_before)
		return;
	for (size_t i = 0; i < table->n_columns; i++) {
		struct sheet_cell *cell = ARRAY_PUSH(sheet->cells, sheet->n_cells);
		if (cells[i].type != MSGPACK_OBJECT_STR) {
			cell->number = cells[i];
			continue;
		}
		size_t size = MIN(cells[i].via.str.size, LONGEST_TEXT);
		struct buffer visible = { 0 };
		text_append_visible(&visible, cells[i].via.str.ptr, size);
		cell->raw = xstrndup(cells[i].via.str.ptr, size);
		text_append_char(&visible, '\0');
		cell->text = xasprintf("%s", (const char *)visible.data);
		buffer_done(&visible);
	}
	sheet->n_rows++;
}

int sheet_fetch(struct sheet *sheet, size_t n_tables_before, struct request *request,
                struct connection *connection, struct error *error)
{
	static const struct format format = { .begin = take_columns, .row = take_row };
	struct collector collector = { sheet, n_tables_before };
	request->format = &format;
	request->format_state = &collector;
	int r = request_run(request, connection, error);
	request->format_state = NULL;
	return r;
}

void sheet_done(struct sheet *sheet)
{
	for (size_t i = 0; i < sheet->n_columns; i++)
		free(sheet->names[i]);
	for (size_t i = 0; i < sheet->n_cells; i++) {
		free(sheet->cells[i].raw);
		free(sheet->cells[i].text);
	}
	free(sheet->names);
	free(sheet->cells);
	*sheet = (struct sheet){ 0 };
}

static struct sheet_cell cell_at(const struct sheet *sheet, size_t row, const char *column)
{
	for (size_t i = 0; row < sheet->n_rows && i < sheet->n_columns; i++)
		if (strcmp(sheet->names[i], column) == 0)
			return sheet->cells[row * sheet->n_columns + i];
	return (struct sheet_cell){ 0 };
}

double sheet_number(const struct sheet *sheet, size_t row, const char *column)
{
	msgpack_object number = cell_at(sheet, row, column).number;
	if (number.type == MSGPACK_OBJECT_FLOAT64)
		return number.via.f64;
	bool is_integer = number.type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
	                  number.type == MSGPACK_OBJECT_NEGATIVE_INTEGER;
	return is_integer ? (double)number.via.i64 : NAN;
}

int64_t sheet_count(const struct sheet *sheet, size_t row, const char *column)
{
	msgpack_object number = cell_at(sheet, row, column).number;
	return number.type == MSGPACK_OBJECT_POSITIVE_INTEGER ? number.via.i64 : -1;
}

const char *sheet_text(const struct sheet *sheet, size_t row, const char *column)
{
	const char *text = cell_at(sheet, row, column).text;
	return text ? text : "";
}

const char *sheet_raw(const struct sheet *sheet, size_t row, const char *column)
{
	const char *raw = cell_at(sheet, row, column).raw;
	return raw ? raw : "";
}

size_t sheet_find(const struct sheet *sheet, const char *column, const char *text)
{
	size_t row = 0;
	while (row < sheet->n_rows && strcmp(sheet_raw(sheet, row, column), text) != 0)
		row++;
	return row;
}
