/* JSON and JSON Lines, which differ only in what goes between the rows. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/format.h"
#include "ctl/number.h"
#include "ctl/text.h"

static bool is_plain_ascii(char character)
{
	return character >= ' ' && character <= '~' && character != '"' && character != '\\';
}

/* Controls are escaped even where JSON allows them: it costs a parser nothing and makes the output
 * safe for a terminal wherever it goes. Returns the bytes taken. */
static size_t append_character(struct buffer *out, const char *text, size_t size)
{
	uint32_t character;
	size_t length = text_decode(text, size, &character);
	if (character == TEXT_INVALID) {
		text_append(out, "\uFFFD");
	} else if (character == '"' || character == '\\') {
		text_append_char(out, '\\');
		text_append_char(out, *text);
	} else if (character == '\n') {
		text_append(out, "\\n");
	} else if (character == '\t') {
		text_append(out, "\\t");
	} else if (text_is_control(character)) {
		text_append(out, "\\u");
		text_append_hex(out, (uint8_t[]){ character >> 8, character & 0xff }, 2);
	} else {
		buffer_append(out, text, length);
	}
	return length;
}

static void append_string(struct buffer *out, const char *text, size_t size)
{
	text_append_char(out, '"');
	for (size_t at = 0; at < size;) {
		size_t start = at;
		while (at < size && is_plain_ascii(text[at]))
			at++;
		buffer_append(out, text + start, at - start);
		if (at < size)
			at += append_character(out, text + at, size - at);
	}
	text_append_char(out, '"');
}

static void append_value(struct buffer *out, const msgpack_object *cell)
{
	bool is_float =
		cell->type == MSGPACK_OBJECT_FLOAT64 || cell->type == MSGPACK_OBJECT_FLOAT32;
	if (is_float && isinf(cell->via.f64)) {
		/* JSON has no infinity, but parsers round this to it. */
		text_append(out, cell->via.f64 < 0 ? "-1e999" : "1e999");
	} else if (number_is(cell) && !(is_float && isnan(cell->via.f64))) {
		number_append(out, cell);
	} else if (cell->type == MSGPACK_OBJECT_STR) {
		append_string(out, cell->via.str.ptr, cell->via.str.size);
	} else if (cell->type == MSGPACK_OBJECT_BIN) {
		text_append_char(out, '"');
		text_append_hex(out, cell->via.bin.ptr, cell->via.bin.size);
		text_append_char(out, '"');
	} else {
		text_append(out, "null");
	}
}

static bool repeats_earlier_key(const struct buffer *keys, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (keys[i].size == keys[index].size &&
		    memcmp(keys[i].data, keys[index].data, keys[i].size) == 0)
			return true;
	return false;
}

static size_t count_named(const struct column *columns, size_t n_columns, const char *name)
{
	size_t count = 0;
	for (size_t i = 0; i < n_columns; i++)
		count += strcmp(columns[i].name, name) == 0;
	return count;
}

/* A parser keeps one value for each key, so a repeated name becomes name:1, name:2 and so on,
 * passing over those that are another column's own name. */
static void encode_key(const struct table *table, struct buffer *keys, size_t index)
{
	const char *name = table->columns[index].name;
	bool taken = true;
	for (size_t suffix = count_named(table->columns, index, name); taken; suffix++) {
		char *key = suffix ? xasprintf("%s:%zu", name, suffix) : xasprintf("%s", name);
		keys[index].size = 0;
		append_string(&keys[index], key, strlen(key));
		text_append_char(&keys[index], ':');
		taken = repeats_earlier_key(keys, index) ||
		        (suffix > 0 && count_named(table->columns, table->n_columns, key) > 0);
		free(key);
	}
}

static void encode_keys(struct table *table)
{
	struct buffer *keys = xcalloc(table->n_columns, sizeof(*keys));
	for (size_t i = 0; i < table->n_columns; i++)
		encode_key(table, keys, i);
	table->state = keys;
}

static void free_keys(struct table *table)
{
	struct buffer *keys = table->state;
	for (size_t i = 0; i < table->n_columns; i++)
		buffer_done(&keys[i]);
	free(keys);
}

static void append_object(const struct table *table, const msgpack_object *cells)
{
	const struct buffer *keys = table->state;
	for (size_t i = 0; i < table->n_columns; i++) {
		text_append_char(table->out, i == 0 ? '{' : ',');
		buffer_append(table->out, keys[i].data, keys[i].size);
		append_value(table->out, &cells[i]);
	}
	text_append_char(table->out, '}');
}

static void json_row(struct table *table, const msgpack_object *cells)
{
	text_append(table->out, table->n_rows_before == 0 ? "[\n" : ",\n");
	append_object(table, cells);
}

static void json_end(struct table *table)
{
	text_append(table->out, table->n_rows_before == 0 ? "[]\n" : "\n]\n");
	free_keys(table);
}

static void jsonl_row(struct table *table, const msgpack_object *cells)
{
	append_object(table, cells);
	text_append_char(table->out, '\n');
}

const struct format format_json = {
	.name = "json",
	.begin = encode_keys,
	.row = json_row,
	.end = json_end,
};

const struct format format_jsonl = {
	.name = "jsonl",
	.begin = encode_keys,
	.row = jsonl_row,
	.end = free_keys,
};
