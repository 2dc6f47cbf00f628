#include "sinks/store/arg_set.h"

#include <stdlib.h>

#include "pipeline/base/hash.h"

/* Above this many args, repeated keys are found by hashing. */
#define FEW_ARGS 32

struct key_place {
	int64_t hash;
	size_t position; /* plus one */
};
MAP_SHAPE(key_place, 1);

bool table_has_args(enum table_id table)
{
	const struct shape *shape = tables[table].shape;
	for (size_t i = 0; i < shape->n_columns; i++)
		if (shape->columns[i].arg || shape->columns[i].type == TYPE_ARGS)
			return true;
	return false;
}

static bool same_key(const struct arg *a, const struct arg *b)
{
	return bytes_size(a->key) == bytes_size(b->key) &&
	       memcmp(a->key.at, b->key.at, bytes_size(a->key)) == 0;
}

static void put(struct arg_set *set, struct map *places, const struct arg *arg)
{
	for (size_t i = 0; i < MIN(set->count, FEW_ARGS); i++) {
		if (same_key(&set->args[i], arg)) {
			set->args[i] = *arg;
			return;
		}
	}
	struct key_place unplaced = { 0 };
	struct key_place *place = set->count < FEW_ARGS
	                                  ? &unplaced
	                                  : map_get(places, KEY((int64_t)hash_bytes(arg->key)));
	if (!place->position) {
		ARRAY_PUSH(set->args, set->count);
		place->position = set->count;
	}
	set->args[place->position - 1] = *arg;
}

static struct arg arg_of_cell(const struct column *column, union cell cell)
{
	struct arg arg = { .key = string_bytes(column->arg) };
	if (column->type == TYPE_TEXT) {
		arg.type = ARG_STRING;
		arg.string = text_bytes(cell.text);
	} else if (column->type == TYPE_REAL) {
		arg.type = ARG_REAL;
		arg.real = cell.real;
	} else {
		arg.type = column->flags & UNSIGNED ? ARG_UINT : ARG_INT;
		arg.integer = cell.integer;
	}
	return arg;
}

void arg_set_read(struct arg_set *set, struct reader *reader, enum table_id table, const void *row)
{
	const struct shape *shape = tables[table].shape;
	const union cell *cells = row;
	struct resolver resolver = reader_resolver(reader);
	struct map places = MAP_OF(key_place);
	set->id = tables[table].class == TIMED ? cells->integer
	                                       : untimed_arg_set_id(table, cells->integer);
	set->count = 0;
	pool_done(&set->pool);
	for (size_t i = 0; i < shape->n_columns; i++) {
		struct bytes packed =
			text_bytes(shape->columns[i].type == TYPE_ARGS ? cells[i].text : NULL);
		for (struct arg arg;
		     bytes_size(packed) && args_take(&packed, &arg, &resolver, &set->pool);)
			put(set, &places, &arg);
	}
	for (size_t i = 0; i < shape->n_columns; i++) {
		if (shape->columns[i].arg && !cell_is_null(&shape->columns[i], cells[i])) {
			struct arg arg = arg_of_cell(&shape->columns[i], cells[i]);
			put(set, &places, &arg);
		}
	}
	map_done(&places);
}

void arg_set_find(struct arg_set *set, struct reader *reader, int64_t id, struct scan *scan)
{
	set->count = 0;
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		enum table_id table = (enum table_id)((set->last_table + i) % TABLE_COUNT);
		bool is_timed = tables[table].class == TIMED;
		if (!(is_timed || row_id_lane(id) == ARG_SET_LANE(table)) || !table_has_args(table))
			continue;
		scan_start_at_id(scan, reader, table, is_timed ? id : id >> LANE_BITS);
		const void *row = scan_next(scan);
		if (row) {
			set->last_table = table;
			arg_set_read(set, reader, table, row);
			return;
		}
	}
}

void arg_set_done(struct arg_set *set)
{
	free(set->args);
	pool_done(&set->pool);
}
