/* `doctor`: for people, a paragraph for each finding, since a table would cut the advice short. */
#include <string.h>

#include "ctl/arguments.h"
#include "ctl/number.h"
#include "ctl/text.h"

#define MAX_WIDTH 100
#define INDENT "  "

enum { SEVERITY, FINDING, COUNT, WHAT, REMEDY, N_COLUMNS };

static void append_cell(struct buffer *out, const msgpack_object *cell)
{
	if (cell->type == MSGPACK_OBJECT_STR)
		text_append_visible(out, cell->via.str.ptr, cell->via.str.size);
	else if (number_is(cell))
		number_append(out, cell);
}

static void print_paragraph(const struct table *table, const char *lead, const msgpack_object *cell)
{
	size_t width = table->terminal_width > 0 && table->terminal_width < MAX_WIDTH
	                       ? table->terminal_width
	                       : MAX_WIDTH;
	struct buffer text = { 0 };
	text_append(&text, lead);
	append_cell(&text, cell);
	text_append_char(&text, '\0');
	size_t used = 0;
	for (const char *word = (const char *)text.data; *word; word += strspn(word, " ")) {
		size_t size = strcspn(word, " ");
		if (used > 0 && used + 1 + text_width(word, size) > width) {
			text_append_char(table->out, '\n');
			used = 0;
		}
		const char *gap = used == 0 ? INDENT : " ";
		text_append(table->out, gap);
		buffer_append(table->out, word, size);
		used += strlen(gap) + text_width(word, size);
		word += size;
	}
	text_append_char(table->out, '\n');
	buffer_done(&text);
}

static void print_finding(struct table *table, const msgpack_object *cells)
{
	if (table->n_columns < N_COLUMNS)
		return;
	if (table->n_rows_before > 0)
		text_append_char(table->out, '\n');
	append_cell(table->out, &cells[SEVERITY]);
	text_append(table->out, ": ");
	append_cell(table->out, &cells[FINDING]);
	if (number_is(&cells[COUNT])) {
		text_append(table->out, " (");
		append_cell(table->out, &cells[COUNT]);
		text_append_char(table->out, ')');
	}
	text_append_char(table->out, '\n');
	print_paragraph(table, "", &cells[WHAT]);
	print_paragraph(table, "Remedy: ", &cells[REMEDY]);
}

static int run_doctor(const struct arguments *arguments, struct error *error)
{
	static const struct format paragraphs = { .name = "paragraphs", .row = print_finding };
	struct request request = { .format = arguments->format == &format_table ? &paragraphs
		                                                                : NULL };
	return command_call(arguments, &request, error);
}

const struct command doctor_command = {
	.name = "doctor",
	.synopsis = "",
	.summary = "Say what is wrong with a recording and how to mend it",
	.examples = "gtracectl doctor --session nightly",
	.run = run_doctor,
};
