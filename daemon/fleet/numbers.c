#include "daemon/fleet/numbers.h"

#include <stdlib.h>

void number_pack(struct buffer *packed, int64_t number)
{
	buffer_put_varint(packed, zigzag(number));
}

bool number_unpack(struct bytes *packed, int64_t *number)
{
	uint64_t value = 0;
	bool is_there = bytes_take_varint(packed, &value);
	*number = unzigzag(value);
	return is_there;
}

void numbers_pack(const struct map *map, struct buffer *packed)
{
	static const int64_t zeroes[SHAPE_MAX_COLUMNS];
	void **rows = map_sorted(map);
	number_pack(packed, (int64_t)map->count);
	for (size_t i = 0; i < map->count; i++) {
		const int64_t *row = rows[i];
		const int64_t *above = i > 0 ? rows[i - 1] : zeroes;
		for (size_t cell = 0; cell < map->shape->n_columns; cell++)
			number_pack(packed, wrapping_sub(row[cell], above[cell]));
	}
	free(rows);
}

bool numbers_unpack(struct map *map, struct bytes *packed)
{
	int64_t row[SHAPE_MAX_COLUMNS] = { 0 };
	int64_t count;
	if (!number_unpack(packed, &count))
		return false;
	while (count-- > 0) {
		for (size_t cell = 0; cell < map->shape->n_columns; cell++) {
			int64_t step;
			if (!number_unpack(packed, &step))
				return false;
			row[cell] = wrapping_add(row[cell], step);
		}
		map_put(map, row);
	}
	return true;
}
