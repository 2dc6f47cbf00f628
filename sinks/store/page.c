#include "sinks/store/page.h"

#include <stdlib.h>

/* A hash table of rows, each the first with its value and linked to the next. */
struct page_index {
	unsigned bits;
	uint32_t *next;
	uint32_t slots[];
};

static struct page *page_new(enum table_id table, size_t count)
{
	struct page *page = xcalloc(1, sizeof(*page));
	page->table = table;
	page->width = tables[table].shape->n_columns;
	page->count = count;
	page->size = sizeof(*page) + count * shape_row_size(tables[table].shape);
	page->rows = xmalloc(count * shape_row_size(tables[table].shape));
	return page;
}

void page_free(struct page *page)
{
	if (!page)
		return;
	for (size_t i = 0; i < page->width; i++)
		free(page->indexes[i]);
	pool_done(&page->pool);
	free(page->rows);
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

static void apply_patches(struct page *page, int64_t first_row, const struct buffer *buffer)
{
	const struct column *columns = tables[page->table].shape->columns;
	const struct patch *patches = (const void *)buffer->data;
	for (size_t i = 0; i < buffer->size / sizeof(*patches); i++) {
		const struct patch *patch = &patches[i];
		uint64_t row = (uint64_t)(patch->row - first_row);
		if (row < page->count && (uint64_t)patch->column < page->width)
			page->rows[row * page->width + (size_t)patch->column] =
				column_is_text(&columns[patch->column]) ? TEXT_CELL(patch->text)
									: INT_CELL(patch->value);
	}
}

/* With what the segments from `first_segment` on changed, in order. */
static void patch_page_rows(struct snapshot *snapshot, struct page *page, enum view_id view,
                            int64_t first_row, int64_t first_segment)
{
	struct buffer patches = { 0 };
	int64_t last = patch_page(page->table, first_row + (int64_t)page->count - 1);
	for (int64_t index = patch_page(page->table, first_row); index <= last; index++) {
		struct key prefix = patches_prefix(snapshot->session, view, page->table, index);
		struct record record = { 0 };
		if (first_segment > 0)
			record.key = key_with(prefix, (uint64_t)first_segment - 1, 4);
		while (txn_next(&snapshot->derived, prefix, &record)) {
			patches.size = 0;
			if (rows_unpack(&snapshot->packer, &patch_shape, record.value, &patches,
			                &page->pool))
				apply_patches(page, first_row, &patches);
			else
				txn_damaged(&snapshot->derived, "a patch");
		}
	}
	buffer_done(&patches);
	page->size += pool_size(&page->pool);
}

struct page *replay_page(struct snapshot *snapshot, enum table_id table, enum view_id view,
                         int64_t index)
{
	struct segment segment;
	struct stored_fold stored;
	struct fold *fold = &stored.fold;
	load_segment(&snapshot->derived, snapshot->session, view, index, &segment);
	restore_fold(&stored, snapshot, view, index, table);
	int64_t first_row = fold->first_rows[table];
	struct page *page = page_new(table, (size_t)MAX(segment.totals.rows[table] - first_row, 0));
	fold->rows = page->rows;
	fold->row_limit = segment.totals.rows[table];

	struct merge merge;
	merge_open(&merge, snapshot,
	           &(struct merge_request){ .kinds = views[view]->kinds & tables[table].kinds,
	                                    .mentioning_kinds = views[view]->mentioning_kinds,
	                                    .after = stored.after,
	                                    .until = segment.last,
	                                    .pool = &fold->pool });
	run_segment(&stored, &merge, INT64_MAX, &(struct segment){ 0 });
	merge_close(&merge);
	if (fold->totals.rows[table] != fold->row_limit)
		txn_damaged(&snapshot->derived, "a segment");
	page->pool = fold->pool;
	fold->pool = (struct pool){ 0 };
	fold_done(fold);
	patch_page_rows(snapshot, page, view, first_row, index + 1);
	return page;
}

struct page *load_entity_page(struct snapshot *snapshot, enum table_id table, enum view_id view,
                              int64_t index, int64_t n_entities)
{
	int64_t first = index << ENTITY_PAGE_BITS;
	struct page *page = page_new(table, (size_t)MIN(n_entities - first, 1 << ENTITY_PAGE_BITS));
	for (size_t i = 0; i < page->count; i++) {
		union cell *row = page->rows + i * page->width;
		row_set_null(tables[table].shape, row);
		row->integer = entity_id(table, view, first + (int64_t)i);
	}
	patch_page_rows(snapshot, page, view, first, 0);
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
