#include "ctl/answer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/output.h"
#include "ctl/progress.h"
#include "ctl/terminal.h"
#include "proto/control.h"

#define MAX_HELD_NOTES (64 * KIB)

static void print_held_notes(struct answer *answer)
{
	for (size_t at = 0; at < answer->held_notes.size;) {
		const char *note = (const char *)answer->held_notes.data + at;
		output_note(note, strlen(note));
		at += strlen(note) + 1;
	}
	buffer_done(&answer->held_notes);
}

static void end_table(struct answer *answer)
{
	struct table *table = &answer->table;
	if (table->n_columns == 0)
		return;
	if (answer->format->end)
		answer->format->end(table);
	for (size_t i = 0; i < table->n_columns; i++)
		free(table->columns[i].name);
	free(table->columns);
	*table = (struct table){ 0 };
	print_held_notes(answer);
}

void answer_begin_table(struct answer *answer, struct column *columns, size_t count)
{
	end_table(answer);
	answer->table = (struct table){
		.columns = columns,
		.n_columns = count,
		.n_tables_before = answer->n_tables++,
		.terminal_width = terminal_width(STDOUT_FILENO),
		.is_report = answer->is_report,
		.out = output_buffer(),
		.state = answer->format_state,
	};
	if (answer->format->begin)
		answer->format->begin(&answer->table);
}

void answer_add_row(struct answer *answer, const msgpack_object *cells)
{
	answer->format->row(&answer->table, cells);
	answer->table.n_rows_before++;
	output_flush_if_full();
}

static bool take_columns(struct answer *answer, const msgpack_object *params)
{
	const msgpack_object *names = control_get(params, "names", MSGPACK_OBJECT_ARRAY);
	const msgpack_object *units = control_get(params, "units", MSGPACK_OBJECT_ARRAY);
	if (!names || names->via.array.size == 0)
		return false;
	for (uint32_t i = 0; i < names->via.array.size; i++)
		if (names->via.array.ptr[i].type != MSGPACK_OBJECT_STR)
			return false;

	struct column *columns = xcalloc(names->via.array.size, sizeof(*columns));
	for (size_t i = 0; i < names->via.array.size; i++) {
		const msgpack_object_str *name = &names->via.array.ptr[i].via.str;
		columns[i].name = xstrndup(name->ptr, name->size);
		if (units && i < units->via.array.size)
			columns[i].unit = unit_from_wire(&units->via.array.ptr[i]);
	}
	answer_begin_table(answer, columns, names->via.array.size);
	return true;
}

static bool take_rows(struct answer *answer, const msgpack_object *params)
{
	struct table *table = &answer->table;
	const msgpack_object *rows = control_get(params, "rows", MSGPACK_OBJECT_ARRAY);
	if (!rows || table->n_columns == 0)
		return false;
	for (uint32_t i = 0; i < rows->via.array.size; i++) {
		const msgpack_object *row = &rows->via.array.ptr[i];
		if (row->type != MSGPACK_OBJECT_ARRAY || row->via.array.size != table->n_columns)
			return false;
		answer_add_row(answer, row->via.array.ptr);
	}
	if (answer->is_stream && answer->format->release)
		answer->format->release(table);
	return true;
}

/* On a terminal a note waits for the end of its table, lest it scroll away or split a line. */
static bool take_note(struct answer *answer, const msgpack_object *params)
{
	const msgpack_object *text = control_get(params, "text", MSGPACK_OBJECT_STR);
	if (!text)
		return false;
	buffer_append(&answer->held_notes, text->via.str.ptr, text->via.str.size);
	buffer_append(&answer->held_notes, "", 1);
	if (answer->is_stream || answer->table.terminal_width == 0 ||
	    answer->held_notes.size > MAX_HELD_NOTES)
		print_held_notes(answer);
	return true;
}

static bool take_progress(const msgpack_object *params)
{
	const msgpack_object *bytes = control_get(params, "bytes", MSGPACK_OBJECT_POSITIVE_INTEGER);
	const msgpack_object *total = control_get(params, "total", MSGPACK_OBJECT_POSITIVE_INTEGER);
	if (!bytes)
		return false;
	progress_draw(bytes->via.u64, total ? total->via.u64 : 0);
	return true;
}

bool answer_take(struct answer *answer, const msgpack_object *name, const msgpack_object *params)
{
	if (control_string_is(name, "rows"))
		return take_rows(answer, params);
	if (control_string_is(name, "columns"))
		return take_columns(answer, params);
	if (control_string_is(name, "note"))
		return take_note(answer, params);
	if (control_string_is(name, "progress"))
		return take_progress(params);
	return true;
}

void answer_finish(struct answer *answer)
{
	progress_clear();
	end_table(answer);
	output_flush();
}
