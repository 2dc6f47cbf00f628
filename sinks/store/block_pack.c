#include "sinks/store/block.h"

struct packing {
	struct packer *packer;
	const union cell *rows;
	size_t width;
	size_t count;
	int64_t *numbers; /* scratch, one for each row */
	uint16_t *symbols;
	uint16_t *slots; /* a hash table of the dictionary's entries, each plus one */
	unsigned slot_bits;
	union cell *entries;
	size_t entry_width;
	size_t n_entries;
	struct buffer column;
};

static void pack_plain(struct packing *packing, size_t column)
{
	const union cell *cell = packing->rows + column;
	int64_t *restrict numbers = packing->numbers;
	size_t width = packing->width;
	size_t count = packing->count;
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		numbers[i] = cell[i * width].integer;
	bool expected_noise = packing->packer->expects_noise;
	packing->packer->expects_noise = true;
	pack_numbers(packing->packer, packing->numbers, packing->count, &packing->column);
	packing->packer->expects_noise = expected_noise;
}

static void pack_delta(struct packing *packing, size_t column)
{
	const union cell *cell = packing->rows + column;
	int64_t *restrict numbers = packing->numbers;
	size_t width = packing->width;
	size_t count = packing->count - 1;
	int64_t previous = cell->integer;
	int64_t signs = 0;
	buffer_put_varint(&packing->column, zigzag(previous));
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		int64_t value = cell[(i + 1) * width].integer;
		signs |= numbers[i] = wrapping_sub(value, previous);
		previous = value;
	}
	buffer_put_varint(&packing->column, signs < 0);
	for (size_t i = 0; signs < 0 && i < count; i++)
		numbers[i] = (int64_t)zigzag(numbers[i]);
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

ALWAYS_INLINE bool is_entry(const union cell *entry, const union cell *cells, size_t entry_width)
{
	int64_t difference = 0;
	for (size_t i = 0; i < entry_width; i++)
		difference |= entry[i].integer ^ cells[i].integer;
	return difference == 0;
}

/* Fills in the entries, and as each row's symbol the number of its own. */
ALWAYS_INLINE void build_dictionary(struct packing *packing, size_t column, size_t entry_width)
{
	uint16_t *restrict slots = packing->slots;
	uint16_t *restrict symbols = packing->symbols;
	union cell *restrict entries = packing->entries;
	const union cell *cells = packing->rows + column;
	size_t width = packing->width;
	size_t mask = ((size_t)1 << packing->slot_bits) - 1;
	unsigned shift = 64 - packing->slot_bits;
	unsigned n_entries = 0;

	memset(slots, 0, (mask + 1) * sizeof(*slots));
	for (uint16_t *symbol = symbols, *end = symbols + packing->count; symbol < end;
	     symbol++, cells += width) {
		uint64_t hash = 0;
		for (size_t i = 0; i < entry_width; i++)
			hash += (uint64_t)cells[i].integer *
			        (0x9e3779b97f4a7c15 + i * 0x5851f42d4c957f2e);
		size_t slot = hash >> shift;
		size_t entry;
		while ((entry = slots[slot]) &&
		       unlikely(!is_entry(entries + (entry - 1) * entry_width, cells, entry_width)))
			slot = (slot + 1) & mask;
		if (unlikely(!entry)) {
			memcpy(entries + n_entries * entry_width, cells,
			       entry_width * sizeof(*cells));
			entry = slots[slot] = (uint16_t)++n_entries;
		}
		*symbol = (uint16_t)(entry - 1);
	}
	packing->n_entries = n_entries;
}

/* Symbols are as good as random, so this avoids branching on them. */
static void make_relative(uint16_t *symbols, size_t count)
{
	unsigned n_seen = 0;
	unsigned previous = UINT16_MAX;
	for (size_t i = 0; i < count; i++) {
		unsigned entry = symbols[i];
		unsigned is_new = entry == n_seen;
		unsigned is_stated = -(unsigned)(!is_new & (entry != previous));
		symbols[i] = (uint16_t)(((entry + FIRST_INDEX_SYMBOL) & is_stated) |
		                        is_new * SYMBOL_NEW);
		n_seen += is_new;
		previous = entry;
	}
}

static bool is_constant(const struct packing *packing, size_t column)
{
	const union cell *first = packing->rows + column;
	for (size_t i = 1; i < packing->count; i++)
		if (!is_entry(first, first + i * packing->width, packing->entry_width))
			return false;
	return true;
}

static void pack_symbols_of(struct packing *packing, const struct shape *shape, size_t column)
{
	size_t width = 1;
	while (column + width < shape->n_columns && shape->columns[column + width].coding == JOINT)
		width++;
	packing->entry_width = width;
	packing->entries =
		arena_alloc(&packing->packer->scratch, packing->count * width * sizeof(union cell));
	packing->n_entries = 1;
	/* The common widths get loops of their own. */
	if (is_constant(packing, column))
		memcpy(packing->entries, packing->rows + column, width * sizeof(union cell));
	else if (width == 1)
		build_dictionary(packing, column, 1);
	else if (width == 2)
		build_dictionary(packing, column, 2);
	else if (width == 3)
		build_dictionary(packing, column, 3);
	else if (width == 4)
		build_dictionary(packing, column, 4);
	else
		build_dictionary(packing, column, width);
	buffer_put_varint(&packing->column, packing->n_entries);
	if (packing->n_entries == 1)
		return;
	/* Relative symbols are slower to read, and gain little with few new entries. */
	bool is_relative =
		packing->n_entries > packing->count / (packing->packer->expects_noise ? 4 : 32);
	if (is_relative)
		make_relative(packing->symbols, packing->count);
	buffer_put_varint(&packing->column, is_relative);
	pack_symbols(packing->packer, packing->symbols, packing->count, &packing->column);
}

/* Packs the first column of the entries, and leaves the next one first. */
static void pack_values(struct packing *packing, const struct column *column)
{
	for (size_t i = 0; i < packing->n_entries; i++)
		packing->numbers[i] = packing->entries[i * packing->entry_width].integer;
	packing->entries++;
	if (column_is_text(column))
		pack_texts(packing, packing->n_entries);
	else
		pack_numbers(packing->packer, packing->numbers, packing->n_entries,
		             &packing->column);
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

	packing.slots = arena_alloc(scratch, sizeof(uint16_t) << packing.slot_bits);
	buffer_put_varint(packed, count);
	buffer_put_varint(packed, shape->n_columns);
	for (size_t column = 0; column < shape->n_columns; column++) {
		packing.column.size = 0;
		enum column_coding coding = shape->columns[column].coding;
		if (coding == DICTIONARY)
			pack_symbols_of(&packing, shape, column);
		if (coding == DELTA)
			pack_delta(&packing, column);
		else if (coding == PLAIN)
			pack_plain(&packing, column);
		else
			pack_values(&packing, &shape->columns[column]);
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
