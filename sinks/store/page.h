/* A page: some rows of one table, in memory. A timed table has one for each segment of a view, an
 * entity table one for every few hundred rows, and any other just one. Rows from before the horizon
 * that still matter are carried: a timed table's on the page before its first segment's. */
#pragma once

#include "sinks/store/segment.h"

#define NO_MATCH UINT32_MAX

struct time_range {
	int64_t from, to; /* inclusive */
};

#define ALL_TIMES ((struct time_range){ 0, INT64_MAX })

struct page {
	enum table_id table;
	size_t width;
	size_t count;
	union cell *rows;
	/* The view's numbers for them: from first_row on, unless some between have expired. */
	int64_t first_row;
	int64_t *numbers;
	struct time_range times; /* of a segment's rows, those that it has */
	struct pool pool, fact_texts;
	struct page_index *indexes[SHAPE_MAX_COLUMNS];
	size_t size; /* bytes */
	/* The reader's. */
	unsigned pins;
	uint64_t times_filtered;
	uint64_t last_used;
};

/* Its rows are for the caller to fill in. */
struct page *page_new(enum table_id table, size_t count);
void page_shrink(struct page *page, size_t count);
/* Each returns a page even if the snapshot fails, but then one that must not be used. */
struct page *load_carried_page(struct snapshot *snapshot, enum table_id table, enum view_id view);
/* Of the first n_entities, as the segments before `end_segment` left them. */
struct page *load_entity_page(struct snapshot *snapshot, enum table_id table, enum view_id view,
                              int64_t index, int64_t n_entities, int64_t end_segment);
struct page *copy_page(enum table_id table, const void *rows, size_t count);
void page_free(struct page *page);

static inline const union cell *page_row(const struct page *page, size_t row)
{
	return page->rows + row * page->width;
}

static inline int64_t page_row_number(const struct page *page, size_t row)
{
	return page->numbers ? page->numbers[row] : page->first_row + (int64_t)row;
}

/* The row with that number, or page->count. */
size_t page_find_number(const struct page *page, int64_t number);
/* Takes a buffer of struct patch, whose texts must outlast the page. */
void page_apply_patches(struct page *page, const struct buffer *patches);
/* Applies what the segments in [first_segment, end_segment) changed, in order. */
void page_load_patches(struct page *page, struct snapshot *snapshot, enum view_id view,
                       int64_t first_segment, int64_t end_segment);
/* The value of a CARRIED record, from buffers of rows and of their numbers. */
void pack_carried(struct packer *packer, enum table_id table, const struct buffer *rows,
                  const struct buffer *numbers, struct buffer *packed);

/* The first row of a timed page whose time is at least `ts`. */
size_t page_seek(const struct page *page, int64_t ts);

/* The rows with that value in an INT column, in order. The first call builds an index. */
uint32_t page_first_match(struct page *page, size_t column, int64_t value);
uint32_t page_next_match(const struct page *page, size_t column, uint32_t row);
