/* CSV with the quoting of RFC 4180. NULL is an empty field and the empty string is "". */
#include <ctype.h>
#include <string.h>

#include "ctl/format.h"
#include "ctl/number.h"
#include "ctl/text.h"

static size_t count_digits(const char *at, const char *end)
{
	size_t count = 0;
	while (at + count < end && isdigit((unsigned char)at[count]))
		count++;
	return count;
}

/* Whether the text is like -12, +.5 or -1.5e-3. */
static bool is_signed_number(const char *text, size_t size)
{
	const char *end = text + size;
	if (text[0] != '-' && text[0] != '+')
		return false;
	size_t whole = count_digits(text + 1, end);
	size_t fraction = 0;
	const char *at = text + 1 + whole;
	if (at < end && *at == '.') {
		fraction = count_digits(at + 1, end);
		at += 1 + fraction;
	}
	if (whole + fraction == 0)
		return false;
	if (end - at < 2 || (*at != 'e' && *at != 'E'))
		return at == end;
	at += at[1] == '-' || at[1] == '+' ? 2 : 1;
	return at < end && at + count_digits(at, end) == end;
}

static bool spreadsheet_would_run(const char *text, size_t size)
{
	static const bool starts_formula[256] = {
		['='] = true, ['+'] = true, ['-'] = true, ['@'] = true, ['\t'] = true, ['\r'] = true
	};
	return size > 0 && starts_formula[(uint8_t)text[0]] && !is_signed_number(text, size);
}

static bool needs_quotes(const char *text, size_t size)
{
	static const bool special[256] = {
		[','] = true, ['"'] = true, ['\n'] = true, ['\r'] = true
	};
	for (size_t i = 0; i < size; i++)
		if (special[(uint8_t)text[i]])
			return true;
	return size == 0;
}

static void append_field(struct buffer *out, const char *text, size_t size)
{
	bool quoted = needs_quotes(text, size);
	uint8_t *start = buffer_reserve(out, 2 * size + 3);
	uint8_t *to = start;
	if (quoted)
		*to++ = '"';
	if (spreadsheet_would_run(text, size))
		*to++ = '\'';
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '"')
			*to++ = '"';
		*to++ = (uint8_t)text[i];
	}
	if (quoted)
		*to++ = '"';
	out->size += (size_t)(to - start);
}

static void append_text(const struct table *table, const char *text, size_t size)
{
	if (table->terminal_width == 0) {
		append_field(table->out, text, size);
		return;
	}
	struct buffer visible = { 0 };
	text_append_visible(&visible, text, size);
	append_field(table->out, (const char *)visible.data, visible.size);
	buffer_done(&visible);
}

static void end_field(const struct table *table, size_t column)
{
	text_append_char(table->out, column + 1 < table->n_columns ? ',' : '\n');
}

static void csv_begin(struct table *table)
{
	if (table->n_tables_before > 0)
		text_append_char(table->out, '\n');
	for (size_t i = 0; i < table->n_columns; i++) {
		append_text(table, table->columns[i].name, strlen(table->columns[i].name));
		end_field(table, i);
	}
}

static void csv_row(struct table *table, const msgpack_object *cells)
{
	for (size_t i = 0; i < table->n_columns; i++) {
		const msgpack_object *cell = &cells[i];
		if (number_is(cell))
			number_append(table->out, cell);
		else if (cell->type == MSGPACK_OBJECT_STR)
			append_text(table, cell->via.str.ptr, cell->via.str.size);
		else if (cell->type == MSGPACK_OBJECT_BIN && cell->via.bin.size == 0)
			text_append(table->out, "\"\"");
		else if (cell->type == MSGPACK_OBJECT_BIN)
			text_append_hex(table->out, cell->via.bin.ptr, cell->via.bin.size);
		end_field(table, i);
	}
}

const struct format format_csv = { .name = "csv", .begin = csv_begin, .row = csv_row };
