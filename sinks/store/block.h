/* A block: rows of one shape, stored column by column in the terms of planes.h.
 *
 *   block:      | rows, varint | columns, varint | each column, sized |
 *   PLAIN:      | numbers |
 *   DELTA:      | the first value, zigzag varint | 1 if zigzagged, else 0 | numbers: the steps |
 *   DICTIONARY: | count, varint | unless it is 1: is_relative, varint; numbers: symbols | values |
 *   JOINT:      | values |
 *   values:     | numbers |, or for texts | numbers: 0 for NULL, else size + 1 | packed bytes |
 *
 * A dictionary's entries are the distinct combinations of its column and the JOINT ones after it,
 * in order of first use. A row's symbol is the number of its entry, unless they are relative: then
 * 0 repeats the row before, 1 is the next new entry, and n is entry n - 2.
 */
#pragma once

#include "pipeline/model/batch.h"
#include "sinks/store/planes.h"

#define BLOCK_MAX_ROWS ((size_t)32768)

/* Appends a block of 1 to BLOCK_MAX_ROWS rows. */
void block_pack(struct packer *packer, const struct shape *shape, const union cell *rows,
                size_t count, struct buffer *packed);

/* Reads a block's row count, and the first value of its first column, which must be DELTA. */
bool block_peek(struct bytes block, size_t *count, int64_t *first);

/* Gives a block's rows a few at a time, so that they stay in the cache. Zero it to start. */
struct block_reader {
	size_t n_columns;
	size_t n_rows;
	size_t next_row;
	struct arena arena;
	struct column_reader *columns;
};

/* Reads the shape's first n_columns, which become the width of a row. Texts go in `pool`, resolved
 * if there is a resolver; with no pool they read as NULL. The block must outlive the reader's use
 * of it. */
bool block_open(struct block_reader *reader, struct packer *packer, const struct shape *shape,
                size_t n_columns, struct bytes block, struct pool *pool,
                const struct resolver *resolver);
/* Returns how many rows it wrote. */
size_t block_read(struct block_reader *reader, union cell *rows, size_t limit);
/* Steps over whole runs of rows whose first column, which must be DELTA, stays below `value`. */
void block_skip_below(struct block_reader *reader, int64_t value);
/* Makes the rows still to be read refer to copies of their texts. */
void block_move_texts(struct block_reader *reader, const struct shape *shape, struct pool *pool);
void block_reader_done(struct block_reader *reader);

/* Any number of rows, as a run of sized blocks. */
void rows_pack(struct packer *packer, const struct shape *shape, const union cell *rows,
               size_t count, struct buffer *packed);
/* Appends the rows to `rows`. */
bool rows_unpack(struct packer *packer, const struct shape *shape, struct bytes packed,
                 struct buffer *rows, struct pool *pool);

enum { SYMBOL_REPEAT, SYMBOL_NEW, FIRST_INDEX_SYMBOL };
