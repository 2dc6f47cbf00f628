#include "sinks/store/block.h"

#define STEP 256
#define MAX_TEXT_BYTES ((int64_t)1 << 31)

struct column_reader {
	enum column_coding coding;
	struct planes planes; /* PLAIN and DELTA */
	int64_t previous;     /* DELTA */
	bool is_zigzagged;
	union cell *values; /* DICTIONARY */
	uint64_t n_values;
	const uint16_t *indexes; /* NULL if it has one value */
};

struct opening {
	struct block_reader *reader;
	struct packer *packer;
	struct pool *pool;
	const struct resolver *resolver;
};

static bool take_header(struct bytes *block, size_t *n_rows, size_t *n_columns)
{
	uint64_t rows;
	uint64_t columns;
	if (!bytes_take_varint(block, &rows) || !bytes_take_varint(block, &columns))
		return false;
	*n_rows = rows;
	*n_columns = columns;
	return rows > 0 && rows <= BLOCK_MAX_ROWS;
}

bool block_peek(struct bytes block, size_t *count, int64_t *first)
{
	size_t n_columns;
	struct bytes column;
	uint64_t value;
	if (!take_header(&block, count, &n_columns) || !bytes_take_sized(&block, &column) ||
	    !bytes_take_varint(&column, &value))
		return false;
	*first = unzigzag(value);
	return true;
}

static const struct text *open_text(const struct opening *opening, struct bytes text)
{
	const struct resolver *resolver = opening->resolver;
	int64_t key;
	return resolver && pending_text_key(text, &key)
	               ? resolver->resolve(resolver->context, key, opening->pool)
	               : pool_add(opening->pool, text);
}

/* Turns the sizes in column->values into texts. */
static bool open_texts(const struct opening *opening, struct bytes *packed,
                       struct column_reader *column)
{
	int64_t total = 0;
	for (size_t i = 0; i < column->n_values; i++) {
		int64_t size = column->values[i].integer;
		if (size < 0 || size > MAX_TEXT_BYTES - total)
			return false;
		total += size - (size > 0);
	}
	const uint8_t *at =
		unpack_bytes(opening->packer, packed, (size_t)total, &opening->packer->scratch);
	struct bytes previous = { NULL, NULL };
	const struct text *opened = NULL;
	for (size_t i = 0; at && i < column->n_values; i++) {
		if (column->values[i].integer == 0)
			continue;
		struct bytes text = bytes_of(at, (size_t)column->values[i].integer - 1);
		at = text.end;
		/* A joint column repeats a text for each entry that has it. */
		if (!previous.at || bytes_size(text) != bytes_size(previous) ||
		    memcmp(text.at, previous.at, bytes_size(text)) != 0)
			opened = open_text(opening, previous = text);
		column->values[i].text = opened;
	}
	return at != NULL;
}

VECTORISED static bool open_symbols(const struct opening *opening, struct bytes *packed,
                                    struct column_reader *column)
{
	size_t n_rows = opening->reader->n_rows;
	uint64_t is_relative;
	struct planes planes;
	if (!bytes_take_varint(packed, &is_relative) ||
	    !unpack_planes(opening->packer, packed, n_rows, &opening->packer->scratch, &planes) ||
	    planes.width < 1 || planes.width > 2)
		return false;
	uint16_t *restrict indexes =
		arena_alloc(&opening->reader->arena, n_rows * sizeof(*indexes));
	const uint8_t *restrict low = planes.bytes[0];
	const uint8_t *restrict high = planes.bytes[planes.width - 1];
	uint16_t high_weight = planes.width == 2 ? 256 : 0;
	for (size_t i = 0; i < n_rows; i++)
		indexes[i] = (uint16_t)(low[i] + high[i] * high_weight);
	/* Symbols are as good as random, so this chooses without branching. */
	unsigned n_new = 0;
	unsigned index = 0;
	for (size_t i = 0; is_relative && i < n_rows; i++) {
		unsigned symbol = indexes[i];
		unsigned is_new = symbol == SYMBOL_NEW;
		n_new += is_new;
		unsigned stated = symbol - FIRST_INDEX_SYMBOL + (n_new & -is_new);
		unsigned repeats = -(unsigned)(symbol == SYMBOL_REPEAT);
		indexes[i] = (uint16_t)(index = (index & repeats) | (stated & ~repeats));
	}
	uint16_t highest = 0;
	for (size_t i = 0; i < n_rows; i++)
		highest = MAX(highest, indexes[i]);
	column->indexes = indexes;
	return highest < column->n_values;
}

static bool open_dictionary(const struct opening *opening, const struct column *declared,
                            struct column_reader *column, struct bytes packed)
{
	if (declared->coding == JOINT) {
		*column = column[-1];
	} else if (!bytes_take_varint(&packed, &column->n_values) || column->n_values == 0 ||
	           column->n_values > opening->reader->n_rows ||
	           (column->n_values > 1 && !open_symbols(opening, &packed, column))) {
		return false;
	}
	size_t size = column->n_values * sizeof(union cell);
	column->values = arena_alloc(&opening->reader->arena, size);
	if (column_is_text(declared) && !opening->pool) {
		memset(column->values, 0, size);
		return true;
	}
	struct planes planes;
	if (!unpack_planes(opening->packer, &packed, column->n_values, &opening->packer->scratch,
	                   &planes))
		return false;
	planes_read(&planes, 0, column->n_values, &column->values->integer);
	return !column_is_text(declared) || open_texts(opening, &packed, column);
}

static bool open_column(const struct opening *opening, const struct shape *shape, size_t index,
                        struct bytes packed)
{
	struct block_reader *reader = opening->reader;
	struct column_reader *column = &reader->columns[index];
	*column = (struct column_reader){ .coding = shape->columns[index].coding };
	if (column->coding == DICTIONARY || column->coding == JOINT)
		return open_dictionary(opening, &shape->columns[index], column, packed);
	size_t count = reader->n_rows;
	if (column->coding == DELTA) {
		uint64_t first;
		uint64_t is_zigzagged;
		if (!bytes_take_varint(&packed, &first) ||
		    !bytes_take_varint(&packed, &is_zigzagged))
			return false;
		column->previous = unzigzag(first);
		column->is_zigzagged = is_zigzagged;
		count--;
	}
	return unpack_planes(opening->packer, &packed, count, &reader->arena, &column->planes);
}

bool block_open(struct block_reader *reader, struct packer *packer, const struct shape *shape,
                size_t n_columns, struct bytes block, struct pool *pool,
                const struct resolver *resolver)
{
	arena_reset(&reader->arena);
	arena_reset(&packer->scratch);
	reader->n_columns = n_columns;
	reader->next_row = 0;
	reader->columns = arena_alloc(&reader->arena, n_columns * sizeof(*reader->columns));
	const struct opening opening = { reader, packer, pool, resolver };
	size_t stored_columns;
	bool sound = take_header(&block, &reader->n_rows, &stored_columns) &&
	             stored_columns == shape->n_columns;
	for (size_t i = 0; sound && i < n_columns; i++) {
		struct bytes column;
		sound = bytes_take_sized(&block, &column) &&
		        open_column(&opening, shape, i, column);
	}
	if (!sound)
		reader->n_rows = 0;
	return sound;
}

static void read_steps(const struct column_reader *column, size_t from, size_t count,
                       int64_t *steps)
{
	/* The first row has no step. */
	size_t skipped = from == 0;
	steps[0] = 0;
	planes_read(&column->planes, from + skipped - 1, count - skipped, steps + skipped);
	for (size_t i = 0; column->is_zigzagged && i < count; i++)
		steps[i] = unzigzag((uint64_t)steps[i]);
}

static void read_column(struct column_reader *column, size_t from, size_t count,
                        union cell *restrict cells, size_t width)
{
	int64_t numbers[STEP];
	const union cell *restrict values = column->values;
	if (column->coding == DICTIONARY && column->indexes) {
		const uint16_t *restrict indexes = column->indexes + from;
#pragma GCC unroll 4
		for (size_t i = 0; i < count; i++)
			cells[i * width] = values[indexes[i]];
	} else if (column->coding == DICTIONARY) {
		for (size_t i = 0; i < count; i++)
			cells[i * width] = values[0];
	} else if (column->coding == PLAIN) {
		planes_read(&column->planes, from, count, numbers);
		for (size_t i = 0; i < count; i++)
			cells[i * width].integer = numbers[i];
	} else {
		read_steps(column, from, count, numbers);
		int64_t value = column->previous;
#pragma GCC unroll 4
		for (size_t i = 0; i < count; i++)
			cells[i * width].integer = value = wrapping_add(value, numbers[i]);
		column->previous = value;
	}
}

/* A DELTA column's value after STEP more rows. */
static int64_t value_after_step(const struct column_reader *column, size_t from)
{
	int64_t steps[STEP];
	read_steps(column, from, STEP, steps);
	int64_t value = column->previous;
	for (size_t i = 0; i < STEP; i++)
		value = wrapping_add(value, steps[i]);
	return value;
}

void block_skip_below(struct block_reader *reader, int64_t value)
{
	for (; reader->n_rows - reader->next_row >= STEP; reader->next_row += STEP) {
		int64_t reached = value_after_step(reader->columns, reader->next_row);
		if (reached >= value)
			return;
		reader->columns->previous = reached;
		for (size_t i = 1; i < reader->n_columns; i++)
			if (reader->columns[i].coding == DELTA)
				reader->columns[i].previous =
					value_after_step(&reader->columns[i], reader->next_row);
	}
}

size_t block_read(struct block_reader *reader, union cell *rows, size_t limit)
{
	size_t count = MIN(limit, reader->n_rows - reader->next_row);
	size_t width = reader->n_columns;
	for (size_t done = 0; done < count; done += STEP)
		for (size_t i = 0; i < width; i++)
			read_column(&reader->columns[i], reader->next_row + done,
			            MIN(count - done, STEP), rows + done * width + i, width);
	reader->next_row += count;
	return count;
}

void block_move_texts(struct block_reader *reader, const struct shape *shape, struct pool *pool)
{
	for (size_t i = 0; reader->next_row < reader->n_rows && i < reader->n_columns; i++) {
		const struct column_reader *column = &reader->columns[i];
		for (size_t j = 0; column_is_text(&shape->columns[i]) && j < column->n_values; j++)
			column->values[j].text = pool_add_text(pool, column->values[j].text);
	}
}

void block_reader_done(struct block_reader *reader)
{
	arena_done(&reader->arena);
	*reader = (struct block_reader){ 0 };
}

bool rows_unpack(struct packer *packer, const struct shape *shape, struct bytes packed,
                 struct buffer *rows, struct pool *pool)
{
	struct block_reader reader = { 0 };
	struct bytes block;
	bool sound = true;
	while (sound && bytes_size(packed)) {
		sound = bytes_take_sized(&packed, &block) &&
		        block_open(&reader, packer, shape, shape->n_columns, block, pool, NULL);
		size_t size = sound ? reader.n_rows * shape_row_size(shape) : 0;
		block_read(&reader, (void *)buffer_reserve(rows, size), reader.n_rows);
		rows->size += size;
	}
	block_reader_done(&reader);
	return sound;
}
