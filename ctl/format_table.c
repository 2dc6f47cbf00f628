/* Aligned columns for people. The first rows are held back to choose the widths; the rest stream,
 * and a cell that turns out wider pushes its own row out of line. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "ctl/format.h"
#include "ctl/number.h"
#include "ctl/output.h"
#include "ctl/report_style.h"
#include "ctl/terminal.h"
#include "ctl/text.h"

#define SAMPLE_ROWS 1000
#define SAMPLE_BYTES (4 * MIB)
#define GAP 2
#define MAX_PADDED_WIDTH 200 /* one huge cell must not pad every other row to its size */
#define MIN_CUT_WIDTH 16
#define REPORT_CUT_WIDTH 22

struct column_layout {
	size_t width;
	bool has_numbers;
	bool has_text;
	bool is_telling;  /* some cell is neither NULL nor 0 */
	bool cut;         /* narrowed to fit the terminal */
	bool is_left_out; /* likewise */
};

struct layout {
	struct column_layout *columns;
	/* The text of the cells not yet printed, each ended by a NUL, which escaping keeps out of
	 * the text itself. Until `streaming`, the header comes first. */
	struct buffer held;
	bool streaming;
	bool has_colour;
};

static const char *next_cell(const char *cell)
{
	return cell + strlen(cell) + 1;
}

static void end_held_cell(struct layout *layout, size_t column, size_t start)
{
	size_t size = layout->held.size - start;
	text_append_char(&layout->held, '\0');
	if (layout->streaming)
		return;
	size_t width = text_width((const char *)layout->held.data + start, size);
	layout->columns[column].width = MAX(layout->columns[column].width, width);
}

static void append_number(const struct table *table, size_t column, const msgpack_object *cell)
{
	struct layout *layout = table->state;
	enum unit unit = table->columns[column].takes_row_unit ? table->row_unit
	                                                       : table->columns[column].unit;
	(table->is_report ? unit_append_rounded : unit_append)(&layout->held, unit, cell);
	if (style_has_bar(table, column))
		style_append_bar(&layout->held, number_value(cell));
}

static void hold_cell(const struct table *table, size_t column, const msgpack_object *cell)
{
	struct layout *layout = table->state;
	size_t start = layout->held.size;
	if (number_is(cell))
		append_number(table, column, cell);
	else if (cell->type == MSGPACK_OBJECT_STR)
		text_append_visible(&layout->held, cell->via.str.ptr, cell->via.str.size);
	else if (cell->type == MSGPACK_OBJECT_BIN)
		text_append_hex(&layout->held, cell->via.bin.ptr, cell->via.bin.size);
	else
		text_append(&layout->held, "NULL");
	end_held_cell(layout, column, start);

	if (layout->streaming || cell->type == MSGPACK_OBJECT_NIL)
		return;
	layout->columns[column].is_telling |= !number_is(cell) || number_value(cell) != 0;
	if (number_is(cell))
		layout->columns[column].has_numbers = true;
	else
		layout->columns[column].has_text = true;
}

static bool may_cut(const struct column_layout *column)
{
	return column->has_text && !column->has_numbers;
}

/* The width of a line if no column of text were wider than `limit`. */
static size_t line_width(const struct table *table, size_t limit)
{
	const struct layout *layout = table->state;
	size_t total = 0;
	for (size_t i = 0; i < table->n_columns; i++) {
		const struct column_layout *column = &layout->columns[i];
		if (!column->is_left_out)
			total += (total ? GAP : 0) +
			         (may_cut(column) ? MIN(column->width, limit) : column->width);
	}
	return total;
}

/* Those that say nothing go first, and then the least important, from the right. */
static void leave_out_columns(const struct table *table)
{
	struct layout *layout = table->state;
	while (line_width(table, REPORT_CUT_WIDTH) > table->terminal_width) {
		size_t least = 0;
		int least_rank = -1;
		for (size_t i = 1; i < table->n_columns; i++) {
			int rank = layout->columns[i].is_telling ? style_rank(table, i) : INT_MAX;
			if (!layout->columns[i].is_left_out && rank >= least_rank) {
				least = i;
				least_rank = rank;
			}
		}
		if (least == 0)
			return;
		layout->columns[least].is_left_out = true;
	}
}

static void say_what_is_left_out(const struct table *table)
{
	const struct layout *layout = table->state;
	struct buffer note = { 0 };
	for (size_t i = 0; i < table->n_columns; i++)
		if (layout->columns[i].is_left_out && layout->columns[i].is_telling)
			buffer_printf(&note, "%s%s", note.size ? ", " : "no room for ",
			              table->columns[i].name);
	if (note.size) {
		buffer_printf(&note, "; widen the terminal, or pipe to less -S");
		output_note((const char *)note.data, note.size);
	}
	buffer_done(&note);
}

/* Narrows the widest columns of text, unless the lines would wrap even so. */
static void fit_terminal(const struct table *table)
{
	struct layout *layout = table->state;
	if (table->is_report)
		leave_out_columns(table);
	if (line_width(table, MIN_CUT_WIDTH) > table->terminal_width)
		return;
	size_t limit = table->terminal_width;
	while (line_width(table, limit) > table->terminal_width)
		limit--;
	for (size_t i = 0; i < table->n_columns; i++) {
		struct column_layout *column = &layout->columns[i];
		if (may_cut(column) && column->width > limit) {
			column->width = limit;
			column->cut = true;
		}
	}
}

/* `spaces` is what earlier cells owe. It is written only before text, so no line ends in blanks.
 * Returns what is owed afterwards. */
static size_t print_cell(struct buffer *out, const struct column_layout *column, const char *text,
                         const char *style, size_t spaces)
{
	size_t size = strlen(text);
	size_t width = text_width(text, size);
	bool cut = column->cut && width > column->width;
	if (cut) {
		size = text_fit(text, size, column->width - 1);
		width = text_width(text, size) + 1;
	}
	size_t padding = column->width - MIN(width, column->width);
	if (size == 0)
		return spaces + padding;

	bool right_aligned = column->has_numbers && !column->has_text;
	text_append_repeated(out, ' ', right_aligned ? spaces + padding : spaces);
	if (style)
		text_append(out, style);
	buffer_append(out, text, size);
	if (cut)
		text_append(out, "…");
	if (style)
		text_append(out, STYLE_END);
	return right_aligned ? 0 : padding;
}

/* Returns the first cell of the next line. */
static const char *print_line(const struct table *table, const char *cell)
{
	const struct layout *layout = table->state;
	size_t spaces = 0;
	for (size_t i = 0; i < table->n_columns; i++, cell = next_cell(cell)) {
		const char *style = !layout->has_colour ? NULL
		                    : layout->streaming ? style_of_cell(table, i, cell)
		                                        : STYLE_HEADING;
		if (!layout->columns[i].is_left_out)
			spaces = print_cell(table->out, &layout->columns[i], cell, style, spaces) +
			         GAP;
	}
	text_append_char(table->out, '\n');
	output_flush_if_full();
	return cell;
}

static void print_rule(const struct table *table)
{
	const struct layout *layout = table->state;
	for (size_t i = 0; i < table->n_columns; i++) {
		if (layout->columns[i].is_left_out)
			continue;
		text_append_repeated(table->out, ' ', i == 0 ? 0 : GAP);
		text_append_repeated(table->out, '-', layout->columns[i].width);
	}
	text_append_char(table->out, '\n');
}

static void settle_widths(const struct table *table)
{
	struct layout *layout = table->state;
	if (table->terminal_width > 0)
		fit_terminal(table);
	for (size_t i = 0; i < table->n_columns; i++)
		if (!layout->columns[i].cut)
			layout->columns[i].width = MIN(layout->columns[i].width, MAX_PADDED_WIDTH);
}

static void print_held(const struct table *table)
{
	struct layout *layout = table->state;
	const char *cell = (const char *)layout->held.data;
	const char *end = cell + layout->held.size;
	if (!layout->streaming) {
		settle_widths(table);
		cell = print_line(table, cell);
		print_rule(table);
		layout->streaming = true;
	}
	while (cell < end)
		cell = print_line(table, cell);
	layout->held.size = 0;
}

/* The only row, as one line of name and value for each column. */
static void print_vertically(const struct table *table)
{
	const struct layout *layout = table->state;
	struct column_layout names = { 0 };
	const struct column_layout values = { 0 };
	const char *name = (const char *)layout->held.data;
	const char *value = name;
	for (size_t i = 0; i < table->n_columns; i++, value = next_cell(value)) {
		size_t width = text_width(value, strlen(value));
		names.width = MAX(names.width, width);
	}
	for (size_t i = 0; i < table->n_columns; i++) {
		print_cell(table->out, &values, value, NULL,
		           print_cell(table->out, &names, name, NULL, 0) + GAP);
		text_append_char(table->out, '\n');
		name = next_cell(name);
		value = next_cell(value);
	}
}

static void table_begin(struct table *table)
{
	struct layout *layout = xcalloc(1, sizeof(*layout));
	layout->columns = xcalloc(table->n_columns, sizeof(*layout->columns));
	for (size_t i = 0; i < table->n_columns; i++) {
		size_t start = layout->held.size;
		const char *name = table->columns[i].name;
		bool is_short = table->is_report && table->terminal_width > 0;
		text_append_visible(&layout->held, name,
		                    is_short ? style_heading_size(table, i) : strlen(name));
		end_held_cell(layout, i, start);
	}
	layout->has_colour = table->is_report && terminal_takes_colour();
	table->state = layout;
	if (table->n_tables_before > 0)
		text_append_char(table->out, '\n');
}

static void table_row(struct table *table, const msgpack_object *cells)
{
	const struct layout *layout = table->state;
	for (size_t i = 0; i < table->n_columns; i++)
		hold_cell(table, i, &cells[i]);
	if (layout->streaming || table->n_rows_before + 1 >= SAMPLE_ROWS ||
	    layout->held.size >= SAMPLE_BYTES)
		print_held(table);
}

static void table_release(struct table *table)
{
	if (table->n_rows_before > 0)
		print_held(table);
}

static void table_end(struct table *table)
{
	struct layout *layout = table->state;
	bool too_wide =
		table->terminal_width > 0 && line_width(table, SIZE_MAX) > table->terminal_width;
	if (!layout->streaming && table->n_rows_before == 1 && too_wide)
		print_vertically(table);
	else
		print_held(table);
	say_what_is_left_out(table);
	buffer_done(&layout->held);
	free(layout->columns);
	free(layout);
}

const struct format format_table = {
	.name = "table",
	.begin = table_begin,
	.row = table_row,
	.release = table_release,
	.end = table_end,
};
