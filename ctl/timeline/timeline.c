/* `timeline`: writes the page, and after it the daemon's tables as the JSON that data.js reads. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/destination.h"
#include "ctl/failure.h"
#include "ctl/number.h"
#include "ctl/text.h"

/* page.html with its style and scripts, from timeline.mk. */
static const unsigned char page[] = {
#include <timeline_page.inc>
};

static const struct option_spec option_detail = {
	"detail", "N", "Draw up to N slices of each kind one by one (default: 150000)",
	.param = "detail"
};

/* A table is an object with an array for each column. In that, [N] stands for the cell before it N
 * more times, and an offset_ns is the difference from the one before. */
struct writer {
	struct buffer json;
	struct column_writer {
		struct buffer cells;
		struct buffer latest; /* the cell before, as JSON */
		size_t repeats;       /* of that, which are not written yet */
		int64_t offset;
	} * columns;
	struct buffer cell;
};

/* It has no "<", so no text can end the script element that it stands in. */
static void append_string(struct buffer *out, const char *text, size_t size)
{
	struct buffer visible = { 0 };
	for (size_t at = 0, line; at < size; at += line) {
		for (line = 0;
		     at + line < size && text[at + line] != '\n' && text[at + line] != '\t';)
			line++;
		text_append_visible(&visible, text + at, line);
		if (at + line < size)
			text_append_char(&visible, text[at + line++]);
	}
	text_append_char(out, '"');
	for (size_t i = 0; i < visible.size; i++) {
		if (strchr("\"\\<\n\t", visible.data[i]))
			buffer_printf(out, "\\u%04x", visible.data[i]);
		else
			text_append_char(out, (char)visible.data[i]);
	}
	text_append_char(out, '"');
	buffer_done(&visible);
}

static void append_cell(struct buffer *out, struct column_writer *column, const char *name,
                        msgpack_object cell)
{
	bool is_integer = cell.type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
	                  cell.type == MSGPACK_OBJECT_NEGATIVE_INTEGER;
	/* A time may need more bits than a JavaScript number has. */
	bool is_quoted = is_integer && strcmp(name, "since") == 0;
	if (is_integer && strcmp(name, "offset_ns") == 0) {
		int64_t offset = cell.via.i64;
		cell.via.i64 = (int64_t)((uint64_t)offset - (uint64_t)column->offset);
		cell.type = cell.via.i64 < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER
		                             : MSGPACK_OBJECT_POSITIVE_INTEGER;
		column->offset = offset;
	}
	buffer_append(out, "\"", is_quoted);
	if (is_integer || (number_is(&cell) && isfinite(cell.via.f64)))
		number_append(out, &cell);
	else if (cell.type == MSGPACK_OBJECT_STR)
		append_string(out, cell.via.str.ptr, cell.via.str.size);
	else
		text_append(out, "null");
	buffer_append(out, "\"", is_quoted);
}

static void write_repeats(struct column_writer *column)
{
	if (column->repeats > 1) {
		buffer_printf(&column->cells, ",[%zu]", column->repeats);
	} else if (column->repeats == 1) {
		text_append_char(&column->cells, ',');
		buffer_append(&column->cells, column->latest.data, column->latest.size);
	}
	column->repeats = 0;
}

static void add_cell(struct column_writer *column, const struct buffer *cell)
{
	if (column->latest.size == cell->size &&
	    memcmp(column->latest.data, cell->data, cell->size) == 0) {
		column->repeats++;
		return;
	}
	write_repeats(column);
	buffer_append(&column->cells, ",", column->cells.size > 0);
	buffer_append(&column->cells, cell->data, cell->size);
	column->latest.size = 0;
	buffer_append(&column->latest, cell->data, cell->size);
}

static void begin_table(struct table *table)
{
	struct writer *writer = table->state;
	writer->columns = xcalloc(table->n_columns, sizeof(*writer->columns));
}

static void add_row(struct table *table, const msgpack_object *cells)
{
	struct writer *writer = table->state;
	for (size_t i = 0; i < table->n_columns; i++) {
		writer->cell.size = 0;
		append_cell(&writer->cell, &writer->columns[i], table->columns[i].name, cells[i]);
		add_cell(&writer->columns[i], &writer->cell);
	}
}

static void end_table(struct table *table)
{
	struct writer *writer = table->state;
	struct buffer *json = &writer->json;
	text_append(json, table->n_tables_before ? ",\n{" : "{");
	for (size_t i = 0; i < table->n_columns; i++) {
		struct buffer *cells = &writer->columns[i].cells;
		write_repeats(&writer->columns[i]);
		buffer_append(json, ",\n", i ? 2 : 0);
		append_string(json, table->columns[i].name, strlen(table->columns[i].name));
		text_append(json, ":[");
		buffer_append(json, cells->data, cells->size);
		text_append_char(json, ']');
		buffer_done(cells);
		buffer_done(&writer->columns[i].latest);
	}
	text_append_char(json, '}');
	free(writer->columns);
}

static int write_page(const struct arguments *arguments, struct destination *destination,
                      struct error *error)
{
	static const struct format columns = { .begin = begin_table,
		                               .row = add_row,
		                               .end = end_table };
	if (isatty(destination->fd))
		return error_set(
			error, FAILURE_USAGE,
			"A timeline is a web page, and %s is a terminal. Name a file with -o",
			destination->name);
	struct writer writer = { 0 };
	buffer_append(&writer.json, page, sizeof(page));
	text_append(&writer.json, "<script id=\"tables\" type=\"application/json\">[");
	struct request request = { .format = &columns, .format_state = &writer, .is_stream = true };
	int r = command_call(arguments, &request, error);
	text_append(&writer.json, "]</script>\n");
	int cause = r < 0 ? 0
	                  : destination_write(destination, (const char *)writer.json.data,
	                                      writer.json.size);
	buffer_done(&writer.json);
	buffer_done(&writer.cell);
	if (cause < 0 && cause != -EPIPE)
		return destination_fail(destination, cause, error);
	return r < 0 ? r : destination_commit(destination, error);
}

static int run_timeline(const struct arguments *arguments, struct error *error)
{
	const char *path = option_value(arguments, &option_output);
	if (!path)
		return error_set(
			error, FAILURE_USAGE,
			"Name the page to write with -o FILE.html, or standard output with "
			"-o -");
	struct destination destination;
	int r = destination_open(&destination, path, error);
	if (r == 0)
		r = write_page(arguments, &destination, error);
	destination_done(&destination);
	return r;
}

const struct command timeline_command = {
	.name = "timeline",
	.synopsis = "-o FILE.html",
	.summary = "Draw a window as a web page",
	.details = "The page stands alone and uses no network. It has the CPUs, the GPU, frames,\n"
		   "counters and memory. A long window is drawn more coarsely, and says so.",
	.examples = "gtracectl timeline -o game.html\n"
		    "gtracectl timeline --since 12s --until 12.5s -o stutter.html",
	.options = OPTIONS(&option_output, WINDOW_OPTIONS, &option_detail, &option_timeout),
	.run = run_timeline,
};
