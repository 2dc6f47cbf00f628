#include "sinks/store/block.h"

struct packing {
	struct packer *packer;
	const union cell *rows;
	size_t width;
	size_t count;
	int64_t *numbers; /* scratch, one for each row */
	uint16_t *symbols;
	uint16_t *predictions;
	uint16_t *slots; /* a hash table of dictionary indexes plus one */
	unsigned slot_bits;
	struct {
		const uint16_t *indexes; /* NULL if the column has one value */
		size_t n_values;
	} dictionaries[SHAPE_MAX_COLUMNS];
	struct buffer column;
};

static int64_t cell_at(const struct packing *packing, size_t row, size_t column)
{
	return packing->rows[row * packing->width + column].integer;
}

static void pack_plain(struct packing *packing, size_t column)
{
	for (size_t i = 0; i < packing->count; i++)
		packing->numbers[i] = cell_at(packing, i, column);
	pack_numbers(packing->packer, packing->numbers, packing->count, &packing->column);
}

static void pack_delta(struct packing *packing, size_t column)
{
	int64_t previous = cell_at(packing, 0, column);
	buffer_put_varint(&packing->column, zigzag(previous));
	int64_t signs = 0;
	size_t count = packing->count - 1;
	for (size_t i = 0; i < count; i++) {
		int64_t value = cell_at(packing, i + 1, column);
		signs |= packing->numbers[i] = wrapping_sub(value, previous);
		previous = value;
	}
	buffer_put_varint(&packing->column, signs < 0);
	for (size_t i = 0; signs < 0 && i < count; i++)
		packing->numbers[i] = (int64_t)zigzag(packing->numbers[i]);
	pack_numbers(packing->packer, packing->numbers, count, &packing->column);
}

static void pack_texts(struct packing *packing, size_t count)
{
	const union cell *values = (const union cell *)packing->numbers;
	int64_t *sizes = arena_alloc(&packing->packer->scratch, count * sizeof(*sizes));
	struct buffer bytes = { 0 };
	for (size_t i = 0; i < count; i++) {
		const struct text *text = values[i].text;
		sizes[i] = text ? (int64_t)text->size + 1 : 0;
		if (text)
			buffer_append(&bytes, text->data, text->size);
	}
	pack_numbers(packing->packer, sizes, count, &packing->column);
	pack_bytes(packing->packer, buffer_bytes(&bytes), &packing->column);
	buffer_done(&bytes);
}

static bool is_constant(const struct packing *packing, size_t column)
{
	int64_t first = cell_at(packing, 0, column);
	for (size_t i = 1; i < packing->count; i++)
		if (cell_at(packing, i, column) != first)
			return false;
	return true;
}

/* The values go in packing->numbers, in order of first use. */
struct dictionary {
	int64_t *restrict values;
	uint16_t *restrict slots;
	size_t count;
	size_t mask;
	unsigned shift;
};

ALWAYS_INLINE unsigned look_up(struct dictionary *dictionary, int64_t value, unsigned predicted,
                               uint16_t *symbol)
{
	size_t slot = (uint64_t)value * 0x9e3779b97f4a7c15 >> dictionary->shift;
	for (unsigned found; (found = dictionary->slots[slot]);
	     slot = (slot + 1) & dictionary->mask) {
		if (likely(dictionary->values[--found] == value)) {
			*symbol = (uint16_t)((found + FIRST_INDEX_SYMBOL) &
			                     -(unsigned)(found != predicted));
			return found;
		}
	}
	*symbol = SYMBOL_NEW;
	dictionary->values[dictionary->count] = value;
	dictionary->slots[slot] = (uint16_t)++dictionary->count;
	return (unsigned)dictionary->count - 1;
}

/* Fills in the symbols and indexes. Returns how many values there are. */
static size_t build_dictionary(struct packing *packing, size_t column,
                               const uint16_t *restrict keys, size_t n_keys,
                               uint16_t *restrict indexes)
{
	struct dictionary dictionary = { packing->numbers, packing->slots, 0,
		                         ((size_t)1 << packing->slot_bits) - 1,
		                         64 - packing->slot_bits };
	uint16_t *restrict symbols = packing->symbols;
	uint16_t *restrict predictions = packing->predictions;
	const union cell *cell = packing->rows + column;
	size_t width = packing->width;
	size_t count = packing->count;
	memset(dictionary.slots, 0, (dictionary.mask + 1) * sizeof(*dictionary.slots));
	memset(predictions, 0, n_keys * sizeof(*predictions));
	/* Every prediction starts as the first row's value. */
	unsigned index = look_up(&dictionary, cell->integer, 0, symbols);
	for (size_t i = 0; !keys && i < count; i++, cell += width)
		indexes[i] =
			(uint16_t)(index = look_up(&dictionary, cell->integer, index, &symbols[i]));
	for (size_t i = 0; keys && i < count; i++, cell += width) {
		index = look_up(&dictionary, cell->integer, predictions[keys[i]], &symbols[i]);
		indexes[i] = predictions[keys[i]] = (uint16_t)index;
	}
	return dictionary.count;
}

static void pack_dictionary(struct packing *packing, const struct shape *shape, size_t column)
{
	size_t n_values = 1;
	packing->numbers[0] = cell_at(packing, 0, column);
	if (!is_constant(packing, column)) {
		int key = shape_find(shape, shape->columns[column].follows);
		const uint16_t *keys = key >= 0 ? packing->dictionaries[key].indexes : NULL;
		uint16_t *indexes =
			arena_alloc(&packing->packer->scratch, packing->count * sizeof(*indexes));
		n_values =
			build_dictionary(packing, column, keys,
		                         keys ? packing->dictionaries[key].n_values : 1, indexes);
		packing->dictionaries[column].indexes = indexes;
		packing->dictionaries[column].n_values = n_values;
	}
	buffer_put_varint(&packing->column, n_values);
	if (column_is_text(&shape->columns[column]))
		pack_texts(packing, n_values);
	else
		pack_numbers(packing->packer, packing->numbers, n_values, &packing->column);
	if (n_values > 1)
		pack_symbols(packing->packer, packing->symbols, packing->count, &packing->column);
}

void block_pack(struct packer *packer, const struct shape *shape, const union cell *rows,
                size_t count, struct buffer *packed)
{
	struct arena *scratch = &packer->scratch;
	arena_reset(scratch);
	struct packing packing = {
		.packer = packer, .rows = rows, .width = shape->n_columns, .count = count
	};
	packing.slot_bits = (unsigned)(65 - __builtin_clzll(count));
	packing.numbers = arena_alloc(scratch, count * sizeof(*packing.numbers));
	packing.symbols = arena_alloc(scratch, count * sizeof(uint16_t));
	packing.predictions = arena_alloc(scratch, count * sizeof(uint16_t));
	packing.slots = arena_alloc(scratch, sizeof(uint16_t) << packing.slot_bits);
	buffer_put_varint(packed, count);
	buffer_put_varint(packed, shape->n_columns);
	for (size_t column = 0; column < shape->n_columns; column++) {
		packing.column.size = 0;
		if (shape->columns[column].coding == DELTA)
			pack_delta(&packing, column);
		else if (shape->columns[column].coding == PLAIN)
			pack_plain(&packing, column);
		else
			pack_dictionary(&packing, shape, column);
		buffer_put_sized(packed, buffer_bytes(&packing.column));
	}
	buffer_done(&packing.column);
}

void rows_pack(struct packer *packer, const struct shape *shape, const union cell *rows,
               size_t count, struct buffer *packed)
{
	struct buffer block = { 0 };
	for (size_t done = 0; done < count; done += BLOCK_MAX_ROWS) {
		block.size = 0;
		block_pack(packer, shape, rows + done * shape->n_columns,
		           MIN(count - done, BLOCK_MAX_ROWS), &block);
		buffer_put_sized(packed, buffer_bytes(&block));
	}
	buffer_done(&block);
}
