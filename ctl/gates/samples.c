#include "ctl/gates/samples.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/failure.h"
#include "ctl/gates/text_file.h"
#include "ctl/number.h"

#define MAX_FILE_SIZE (256 * MIB)

enum { SESSION, METRIC, SUBJECT, VALUE, UNIT, MARK, LABELS, SINCE, UNTIL, LOSSY, N_COLUMNS };

static char *copy_string(const msgpack_object *cell)
{
	return cell->type == MSGPACK_OBJECT_STR ? xstrndup(cell->via.str.ptr, cell->via.str.size)
	                                        : NULL;
}

static void take_row(struct table *table, const msgpack_object *cells)
{
	struct samples *samples = table->state;
	if (table->n_columns == N_COLUMNS && cells[METRIC].type == MSGPACK_OBJECT_STR)
		*ARRAY_PUSH(samples->items, samples->count) =
			(struct sample){ copy_string(&cells[SESSION]),
			                 copy_string(&cells[METRIC]),
			                 copy_string(&cells[SUBJECT]),
			                 copy_string(&cells[UNIT]),
			                 number_is(&cells[VALUE]) ? cells[VALUE]
			                                          : string_cell(NULL),
			                 cells[SINCE].via.i64,
			                 cells[UNTIL].via.i64,
			                 cells[LOSSY].via.u64 != 0 };
}

int samples_fetch(struct samples *samples, const struct arguments *arguments, const char *globs,
                  const char *runs, struct error *error)
{
	static const struct format collecting = { .name = "samples", .row = take_row };
	struct request request = { .method = "metrics",
		                   .format = &collecting,
		                   .format_state = samples };
	params_add_flag(&request.params, "detailed");
	params_add_string(&request.params, "metrics", globs);
	params_add_string(&request.params, "runs", runs);
	return command_call(arguments, &request, error);
}

static char *copy_member(const json_t *row, const char *key)
{
	msgpack_object cell = string_cell(json_string_value(json_object_get(row, key)));
	return copy_string(&cell);
}

static bool take_object(struct samples *samples, const json_t *row)
{
	const json_t *value = json_object_get(row, "value");
	if (!json_is_string(json_object_get(row, "metric")) ||
	    !(json_is_number(value) || json_is_null(value)))
		return false;
	*ARRAY_PUSH(samples->items, samples->count) =
		(struct sample){ copy_member(row, "session"),
		                 copy_member(row, "metric"),
		                 copy_member(row, "subject"),
		                 copy_member(row, "unit"),
		                 real_cell(json_is_null(value) ? NAN : json_number_value(value)),
		                 .is_lossy =
		                         json_number_value(json_object_get(row, "lossy")) != 0 };
	return true;
}

/* Any number of arrays or of objects, so that files can be joined with cat. */
static void parse_json(struct samples *samples, const char *path, const char *text,
                       struct error *error)
{
	const char *end = text + strlen(text);
	for (const char *at = text; error->code == 0 && *(at += strspn(at, " \t\r\n"));) {
		json_error_t failure;
		json_t *parsed = json_loadb(at, (size_t)(end - at),
		                            JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &failure);
		bool is_sound = json_is_array(parsed) || take_object(samples, parsed);
		for (size_t i = 0; i < json_array_size(parsed); i++)
			is_sound &= take_object(samples, json_array_get(parsed, i));
		int line = parsed ? 1 : failure.line;
		for (const char *before = text; !is_sound && before < at; before++)
			line += *before == '\n';
		if (!is_sound)
			error_set(error, FAILURE_OTHER, "%s, line %d: %s", path, line,
			          parsed ? "a row needs a metric and a value, as `gtracectl "
			                   "metrics --format json` writes them"
			                 : failure.text);
		at += failure.position;
		json_decref(parsed);
	}
}

int samples_load(struct samples *samples, const char *path, struct error *error)
{
	char *text = text_file_read(path, MAX_FILE_SIZE, error);
	if (text && !strchr("[{", text[strspn(text, " \t\r\n")]))
		error_set(error, FAILURE_OTHER,
		          "%s is not JSON. Save a baseline with `gtracectl metrics --format json`",
		          path);
	else if (text)
		parse_json(samples, path, text, error);
	free(text);
	return error->code;
}

void samples_done(struct samples *samples)
{
	for (struct sample *sample = samples->items; sample < samples->items + samples->count;
	     sample++) {
		free(sample->session);
		free(sample->metric);
		free(sample->subject);
		free(sample->unit);
	}
	free(samples->items);
}

char *join_globs(const struct arguments *arguments, size_t first)
{
	struct buffer globs = { 0 };
	for (size_t i = first; i < arguments->n_operands; i++)
		buffer_printf(&globs, "%s%s", i > first ? "," : "", arguments->operands[i]);
	return (char *)globs.data;
}

void gate_table_begin(struct answer *answer, const struct format *format, const char *const *names,
                      size_t count)
{
	struct column *columns = xcalloc(count, sizeof(*columns));
	for (size_t i = 0; i < count; i++) {
		columns[i].takes_row_unit = *names[i] == '~';
		columns[i].name = xasprintf("%s", names[i] + columns[i].takes_row_unit);
		columns[i].unit = strstr(names[i], "_pct") ? UNIT_PERCENT : UNIT_NONE;
	}
	*answer = (struct answer){ .format = format, .is_report = true };
	answer_begin_table(answer, columns, count);
}

void gate_table_row(struct answer *answer, const char *unit, const msgpack_object *cells)
{
	msgpack_object name = string_cell(unit);
	answer->table.row_unit = unit_from_wire(&name);
	answer_add_row(answer, cells);
}

msgpack_object string_cell(const char *string)
{
	if (!string)
		return (msgpack_object){ .type = MSGPACK_OBJECT_NIL };
	return (msgpack_object){ MSGPACK_OBJECT_STR,
		                 .via.str = { (uint32_t)strlen(string), string } };
}

msgpack_object real_cell(double value)
{
	return (msgpack_object){ isnan(value) ? MSGPACK_OBJECT_NIL : MSGPACK_OBJECT_FLOAT64,
		                 .via.f64 = value };
}

msgpack_object count_cell(size_t count)
{
	return (msgpack_object){ MSGPACK_OBJECT_POSITIVE_INTEGER, .via.u64 = count };
}
