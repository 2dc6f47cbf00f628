#include "pipeline/base/shape.h"

int shape_find(const struct shape *shape, const char *name)
{
	for (size_t i = 0; name && i < shape->n_columns; i++)
		if (strcmp(shape->columns[i].name, name) == 0)
			return (int)i;
	return -1;
}

void row_set_null(const struct shape *shape, void *row)
{
	union cell *cells = row;
	for (size_t i = 0; i < shape->n_columns; i++)
		cells[i].integer = column_is_text(&shape->columns[i]) ? 0 : NULL_INT;
}

void row_move_texts(const struct shape *shape, void *row, struct pool *pool)
{
	union cell *cells = row;
	for (size_t i = 0; i < shape->n_columns; i++)
		if (column_is_text(&shape->columns[i]))
			cells[i].text = pool_add_text(pool, cells[i].text);
}

/* A number is a zigzag varint. A text is a varint, 0 for NULL or else its size plus 1, and its
 * bytes. */
void row_pack(const struct shape *shape, const void *row, struct buffer *packed)
{
	const union cell *cells = row;
	for (size_t i = 0; i < shape->n_columns; i++) {
		if (!column_is_text(&shape->columns[i])) {
			buffer_put_varint(packed, zigzag(cells[i].integer));
		} else if (!cells[i].text) {
			buffer_put_varint(packed, 0);
		} else {
			buffer_put_varint(packed, cells[i].text->size + 1);
			buffer_append(packed, cells[i].text->data, cells[i].text->size);
		}
	}
}

bool row_unpack(const struct shape *shape, struct bytes packed, void *row, struct pool *pool)
{
	union cell *cells = row;
	for (size_t i = 0; i < shape->n_columns; i++) {
		uint64_t number;
		struct bytes text;
		if (!bytes_take_varint(&packed, &number))
			return false;
		if (!column_is_text(&shape->columns[i]))
			cells[i].integer = unzigzag(number);
		else if (number == 0)
			cells[i].text = NULL;
		else if (bytes_take(&packed, number - 1, &text))
			cells[i].text = pool_add(pool, text);
		else
			return false;
	}
	return true;
}

int cell_compare(const struct column *column, union cell a, union cell b)
{
	if (column->type == TYPE_INT)
		return (a.integer > b.integer) - (a.integer < b.integer);
	if (column->type == TYPE_REAL)
		return (a.real > b.real) - (a.real < b.real);
	int order = memcmp(a.text->data, b.text->data, MIN(a.text->size, b.text->size));
	return order ? order : (a.text->size > b.text->size) - (a.text->size < b.text->size);
}
