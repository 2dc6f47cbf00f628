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

/* NULL is common and INT64_MIN is not, so they trade places, and the latter's zigzag wraps to 0. */
static int64_t trade_null(int64_t number)
{
	return number == NULL_INT ? INT64_MIN : number == INT64_MIN ? NULL_INT : number;
}

/* Each cell is a varint, 0 for NULL: a number's zigzag plus 1, or a text's size plus 1 and then its
 * bytes. */
void row_pack(const struct shape *shape, const void *row, struct buffer *packed)
{
	const union cell *cells = row;
	size_t n_columns = shape->n_columns;
	uint8_t *at = buffer_reserve(packed, n_columns * VARINT_MAX_SIZE);
	const struct column *columns = shape->columns;
	for (size_t i = 0; i < n_columns; i++) {
		if (!column_is_text(&columns[i])) {
			int64_t number = cells[i].integer;
			if ((uint64_t)number < 63)
				*at++ = (uint8_t)(number * 2 + 1);
			else
				at = varint_write(at, zigzag(trade_null(number)) + 1);
			continue;
		}
		struct bytes text = text_bytes(cells[i].text);
		packed->size = (size_t)(at - packed->data);
		at = buffer_reserve(packed, n_columns * VARINT_MAX_SIZE + bytes_size(text));
		at = varint_write(at, cells[i].text ? bytes_size(text) + 1 : 0);
		at = mempcpy(at, text.at, bytes_size(text));
	}
	packed->size = (size_t)(at - packed->data);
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
			cells[i].integer = trade_null(unzigzag(number - 1));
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
