/* Rows and their declarations. Every fact, table row and piece of view state is a struct of 8-byte
 * cells, declared once as a list of columns; the struct, its storage and its SQL follow from that:
 *
 *   #define PET_COLUMNS(X) X(INT, id, .coding = DELTA) X(TEXT, name)
 *   SHAPE_DECLARE(pet, PET_COLUMNS);    gives struct pet, and pet_shape
 *   SHAPE_DEFINE(pet, PET_COLUMNS, 1);  its first column is its key
 */
#pragma once

#include "pipeline/base/text.h"

/* NULL in an INT or REAL cell. Not INT64_MIN, which real handles and -0.0 can equal. */
#define NULL_INT ((int64_t)0x8000b7e151628aed)

#define SHAPE_MAX_COLUMNS 32

union __attribute__((may_alias)) cell {
	int64_t integer;
	double real;
	const struct text *text;
};

enum column_type {
	TYPE_INT,
	TYPE_REAL,
	TYPE_TEXT,
	TYPE_ARGS /* a text that args.h reads */
};

enum column_coding {
	DICTIONARY, /* for values that repeat, or may be NULL */
	JOINT,      /* shares the dictionary of the column before: together they have few values */
	DELTA,      /* for values that climb */
	PLAIN,      /* for values that are all different */
};

enum column_flags {
	HIDDEN = 1,   /* left out of SELECT * */
	DURATION = 2, /* nanoseconds, which people want in units */
	ROW_END = 4,  /* reads as ts + dur */
	UNSIGNED = 8, /* as an arg, its type is uint */
	/* No more than there are threads or tracks, so SQL can group it in memory. */
	FEW_VALUES = 16,
};

struct column {
	const char *name;
	enum column_type type;
	enum column_coding coding;
	unsigned flags;
	/* Another column whose value this one reads as. */
	const char *same_as;
	/* The key under which the value, unless NULL, is also in the row's args. */
	const char *arg;
};

struct shape {
	const struct column *columns;
	size_t n_columns;
	size_t n_keys; /* the leading columns, which identify a row in a map */
};

#define CELL_TYPE_INT int64_t
#define CELL_TYPE_REAL double
#define CELL_TYPE_TEXT const struct text *
#define CELL_TYPE_ARGS const struct text *
#define COLUMN_AS_FIELD(kind, field, ...) CELL_TYPE_##kind field;
#define COLUMN_AS_ENTRY(kind, field, ...) { .name = #field, .type = TYPE_##kind, __VA_ARGS__ },

#define SHAPE_DECLARE(tag, COLUMNS)      \
	struct tag {                     \
		COLUMNS(COLUMN_AS_FIELD) \
	};                               \
	extern const struct shape tag##_shape

#define SHAPE_DEFINE(tag, COLUMNS, keys)                                                    \
	static const struct column tag##_columns[] = { COLUMNS(COLUMN_AS_ENTRY) };          \
	_Static_assert(ARRAY_SIZE(tag##_columns) <= SHAPE_MAX_COLUMNS, "too many columns"); \
	const struct shape tag##_shape = { tag##_columns, ARRAY_SIZE(tag##_columns), keys }

#define SHAPE(tag, COLUMNS, keys)    \
	SHAPE_DECLARE(tag, COLUMNS); \
	SHAPE_DEFINE(tag, COLUMNS, keys)

#define COLUMN_OF(tag, field) (offsetof(struct tag, field) / sizeof(union cell))

static inline bool column_is_text(const struct column *column)
{
	return column->type >= TYPE_TEXT;
}

static inline bool cell_is_null(const struct column *column, union cell cell)
{
	return column_is_text(column) ? !cell.text : cell.integer == NULL_INT;
}

/* Of two that are not NULL: less than 0 if `a` comes first. */
int cell_compare(const struct column *column, union cell a, union cell b);

static inline size_t shape_row_size(const struct shape *shape)
{
	return shape->n_columns * sizeof(union cell);
}

/* The column's index, or -1. */
int shape_find(const struct shape *shape, const char *name);

void row_set_null(const struct shape *shape, void *row);
/* Makes the row's texts point into `pool`. */
void row_move_texts(const struct shape *shape, void *row, struct pool *pool);

/* One row by itself, as varints and sized texts. Runs of rows go in blocks. */
void row_pack(const struct shape *shape, const void *row, struct buffer *packed);
bool row_unpack(const struct shape *shape, struct bytes packed, void *row, struct pool *pool);

/* For whoever appends rows of that width to memory that another core may have read last. */
ALWAYS_INLINE void prefetch_rows_after(const union cell *row, size_t width)
{
	for (size_t line = 0; line < width * sizeof(*row); line += CACHE_LINE)
		prefetch_to_write((const char *)row + 16 * CACHE_LINE + line);
}
