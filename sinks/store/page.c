#include "sinks/store/page.h"

#include <stdlib.h>

/* A hash table of rows, each the first with its value and linked to the next. */
struct page_index {
	unsigned bits;
	uint32_t *next;
	uint32_t slots[];
};

struct page *page_new(enum table_id table, size_t count)
{
	struct page *page = xcalloc(1, sizeof(*page));
	page->table = table;
	page->width = tables[table].shape->n_columns;
	page->count = count;
	page->size = sizeof(*page) + count * shape_row_size(tables[table].shape);
	page->rows = xmalloc(count * shape_row_size(tables[table].shape));
	return page;
}

void page_shrink(struct page *page, size_t count)
{
	size_t row_size = shape_row_size(tables[page->table].shape);
	page->size -= (page->count - count) * row_size;
	page->count = count;
	page->rows = xrealloc(page->rows, count * row_size);
}

void page_free(struct page *page)
{
	if (!page)
		return;
	for (size_t i = 0; i < page->width; i++)
		free(page->indexes[i]);
	pool_done(&page->pool);
	pool_done(&page->fact_texts);
	free(page->rows);
	free(page->numbers);
	free(page);
}

struct page *copy_page(enum table_id table, const void *rows, size_t count)
{
	struct page *page = page_new(table, count);
	for (size_t i = 0; i < count; i++) {
		const union cell *row = (const union cell *)rows + i * page->width;
		row_move_texts(tables[table].shape,
		               memcpy(page->rows + i * page->width, row,
		                      shape_row_size(tables[table].shape)),
		               &page->pool);
	}
	page->size += pool_size(&page->pool);
	return page;
}

size_t page_find_number(const struct page *page, int64_t number)
{
	if (!page->numbers)
		return MIN((uint64_t)(number - page->first_row), page->count);
	size_t low = 0;
	for (size_t high = page->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (page->numbers[middle] < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low < page->count && page->numbers[low] == number ? low : page->count;
}

void page_apply_patches(struct page *page, const struct buffer *patches)
{
	const struct column *columns = tables[page->table].shape->columns;
	for (size_t i = 0; i < patches->size / sizeof(struct patch); i++) {
		const struct patch *patch = (const struct patch *)patches->data + i;
		size_t row = page_find_number(page, patch->row);
		if (row < page->count && (uint64_t)patch->column < page->width)
			page->rows[row * page->width + (size_t)patch->column] =
				column_is_text(&columns[patch->column]) ? TEXT_CELL(patch->text)
									: INT_CELL(patch->value);
	}
}

void page_load_patches(struct page *page, struct snapshot *snapshot, enum view_id view,
                       int64_t first_segment, int64_t end_segment)
{
	struct buffer patches = { 0 };
	int64_t index = -1;
	/* No page of patches is shorter than this step. */
	size_t step = page->numbers ? 1 : (size_t)1 << ENTITY_PAGE_BITS;
	for (size_t row = 0; page->count > 0 && row < page->count - 1 + step; row += step) {
		int64_t number = page_row_number(page, MIN(row, page->count - 1));
		if (patch_page(page->table, number) == index)
			continue;
		index = patch_page(page->table, number);
		struct key prefix = patches_prefix(snapshot->session, view, page->table, index);
		struct record record = patches_from(prefix, first_segment);
		while (txn_next(&snapshot->derived, prefix, &record) &&
		       key_field(&record.key, 0, 4) < end_segment) {
			patches.size = 0;
			if (rows_unpack(&snapshot->packer, &patch_shape, record.value, &patches,
			                &page->pool))
				page_apply_patches(page, &patches);
			else
				txn_damaged(&snapshot->derived, "a patch");
		}
	}
	buffer_done(&patches);
	page->size += pool_size(&page->pool);
}

#define ROW_NUMBER_COLUMNS(X) X(INT, number, .coding = DELTA)
SHAPE(row_number, ROW_NUMBER_COLUMNS, 0);

/* | the numbers, sized | the rows | */
void pack_carried(struct packer *packer, enum table_id table, const struct buffer *rows,
                  const struct buffer *numbers, struct buffer *packed)
{
	struct buffer blocks = { 0 };
	size_t count = numbers->size / sizeof(int64_t);
	rows_pack(packer, &row_number_shape, (const void *)numbers->data, count, &blocks);
	buffer_put_sized(packed, buffer_bytes(&blocks));
	rows_pack(packer, tables[table].shape, (const void *)rows->data, count, packed);
	buffer_done(&blocks);
}

/* The carried rows, if any, with room for `n_more` after them. */
static struct page *unpack_carried(struct snapshot *snapshot, enum table_id table,
                                   enum view_id view, int64_t index, size_t n_more)
{
	const struct shape *shape = tables[table].shape;
	struct bytes packed;
	if (snapshot->horizon.ts == 0 ||
	    !txn_get(&snapshot->derived,
	             page_key(snapshot->session, RECORD_CARRIED, view, table, index), &packed))
		return page_new(table, n_more);
	struct buffer numbers = { 0 };
	struct buffer rows = { 0 };
	struct pool pool = { 0 };
	struct bytes blocks;
	if (!bytes_take_sized(&packed, &blocks) ||
	    !rows_unpack(&snapshot->packer, &row_number_shape, blocks, &numbers, &pool) ||
	    !rows_unpack(&snapshot->packer, shape, packed, &rows, &pool) ||
	    rows.size != numbers.size * shape->n_columns) {
		txn_damaged(&snapshot->derived, "the rows from before the horizon");
		numbers.size = rows.size = 0;
	}
	struct page *page = page_new(table, numbers.size / sizeof(int64_t) + n_more);
	buffer_reserve(&rows, 0);
	memcpy(page->rows, rows.data, rows.size);
	buffer_reserve(&numbers, n_more * sizeof(int64_t));
	page->numbers = (void *)numbers.data;
	page->pool = pool;
	buffer_done(&rows);
	return page;
}

struct page *load_carried_page(struct snapshot *snapshot, enum table_id table, enum view_id view)
{
	struct page *page = unpack_carried(snapshot, table, view, 0, 0);
	page_load_patches(page, snapshot, view, snapshot->horizon.first_segments[view], INT64_MAX);
	return page;
}

struct page *load_entity_page(struct snapshot *snapshot, enum table_id table, enum view_id view,
                              int64_t index, int64_t n_entities, int64_t end_segment)
{
	int64_t first_segment = snapshot->horizon.first_segments[view];
	struct segment past;
	load_segment(&snapshot->derived, snapshot->session, view, first_segment - 1, &past);
	int64_t first = MAX(index << ENTITY_PAGE_BITS, past.totals.rows[table]);
	size_t n_new = (size_t)MAX(MIN(n_entities, (index + 1) << ENTITY_PAGE_BITS) - first, 0);
	struct page *page = unpack_carried(snapshot, table, view, index, n_new);
	page->first_row = first;
	for (size_t i = page->count - n_new; i < page->count; i++, first++) {
		union cell *row = page->rows + i * page->width;
		row_set_null(tables[table].shape, row);
		row->integer = entity_id(table, view, first);
		if (page->numbers)
			page->numbers[i] = first;
	}
	page_load_patches(page, snapshot, view, first_segment, end_segment);
	return page;
}

size_t page_seek(const struct page *page, int64_t ts)
{
	size_t low = 0;
	for (size_t high = page->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (page_row(page, middle)[tables[page->table].time_column].integer < ts)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static uint32_t *find_slot(const struct page *page, size_t column, int64_t value)
{
	struct page_index *index = page->indexes[column];
	size_t slot = ((uint64_t)value ^ (uint64_t)value >> LANE_BITS) * 0x9e3779b97f4a7c15 >>
	              (64 - index->bits);
	while (index->slots[slot] != NO_MATCH &&
	       page_row(page, index->slots[slot])[column].integer != value)
		slot = (slot + 1) & (((size_t)1 << index->bits) - 1);
	return &index->slots[slot];
}

static void build_index(struct page *page, size_t column)
{
	unsigned bits = (unsigned)(64 - __builtin_clzll(page->count + page->count / 2 + 1));
	size_t n_slots = (size_t)1 << bits;
	size_t size = sizeof(struct page_index) + (n_slots + page->count) * sizeof(uint32_t);
	struct page_index *index = page->indexes[column] = xmalloc(size);
	page->size += size;
	index->bits = bits;
	index->next = index->slots + n_slots;
	memset(index->slots, 0xff, n_slots * sizeof(uint32_t));
	for (uint32_t row = (uint32_t)page->count; row-- > 0;) {
		uint32_t *slot = find_slot(page, column, page_row(page, row)[column].integer);
		index->next[row] = *slot;
		*slot = row;
	}
}

uint32_t page_first_match(struct page *page, size_t column, int64_t value)
{
	if (!page->indexes[column])
		build_index(page, column);
	return *find_slot(page, column, value);
}

uint32_t page_next_match(const struct page *page, size_t column, uint32_t row)
{
	return page->indexes[column]->next[row];
}
