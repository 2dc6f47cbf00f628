#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "daemon/reports/report.h"
#include "daemon/reports/words.h"

#define MAX_SORTED_ROWS ((size_t)2000000)
/* Under a limit, the rows are sorted and cut whenever there are this many too many. */
#define SLACK_ROWS ((size_t)4096)
#define NO_COLUMN SIZE_MAX

struct report_table {
	const struct column *columns[REPORT_MAX_COLUMNS];
	size_t sources[REPORT_MAX_COLUMNS]; /* where each is in the report's shape */
	size_t width;                       /* with lossy */
	size_t largest_first;
	bool is_sorted;
	bool has_begun;
	size_t n_added;
	struct buffer rows;
	struct pool pool;
};

void report_table(struct report *report, const struct shape *shape, const char *names,
                  const char *largest_first)
{
	static const struct column lossy = { .name = "lossy", .type = TYPE_INT };
	assert(!report->table);
	struct report_table *table = report->table = xcalloc(1, sizeof(*table));
	table->is_sorted = !largest_first || *largest_first;
	table->largest_first = NO_COLUMN;
	for (struct bytes name; words_take(&names, &name); table->width++) {
		int source = shape_find(shape, pool_add_terminated(&report->pool, name));
		assert(source >= 0);
		table->sources[table->width] = (size_t)source;
		table->columns[table->width] = &shape->columns[source];
		if (largest_first && bytes_equal(name, largest_first))
			table->largest_first = table->width;
	}
	table->columns[table->width++] = &lossy;
}

/* NULL comes last in either direction. */
static int compare_cells(const struct column *column, union cell a, union cell b, int direction)
{
	if (cell_is_null(column, a) || cell_is_null(column, b))
		return cell_is_null(column, a) - cell_is_null(column, b);
	return direction * cell_compare(column, a, b);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct report_table *table = context;
	const union cell *a = left;
	const union cell *b = right;
	size_t key = table->largest_first;
	int order = key == NO_COLUMN ? 0 : compare_cells(table->columns[key], a[key], b[key], -1);
	for (size_t i = 0; order == 0 && i < table->width; i++)
		order = compare_cells(table->columns[i], a[i], b[i], 1);
	return order;
}

static size_t count_held(const struct report_table *table)
{
	return table->rows.size / sizeof(union cell) / table->width;
}

static void keep_texts(const struct report_table *table, union cell *cells, struct pool *pool)
{
	for (size_t i = 0; i < table->width; i++)
		if (column_is_text(table->columns[i]))
			cells[i].text = pool_add_text(pool, cells[i].text);
}

static void sort_and_cut(struct report_table *table, size_t limit)
{
	size_t row_size = table->width * sizeof(union cell);
	size_t count = count_held(table);
	if (count > 0)
		qsort_r(table->rows.data, count, row_size, compare_rows, table);
	if (count <= limit)
		return;
	struct pool kept = { 0 };
	for (size_t i = 0; i < limit; i++)
		keep_texts(table, (void *)(table->rows.data + i * row_size), &kept);
	pool_done(&table->pool);
	table->pool = kept;
	table->rows.size = limit * row_size;
}

static void begin(struct report *report)
{
	struct report_table *table = report->table;
	if (!table->has_begun)
		report->request->sink->columns(report->request->sink, table->columns, table->width);
	table->has_begun = true;
}

static bool pass_on(struct report *report, union cell *cells)
{
	begin(report);
	cells[report->table->width - 1].integer = report->is_lossy;
	return report->request->sink->row(report->request->sink, cells);
}

bool report_row(struct report *report, const void *row)
{
	struct report_table *table = report->table;
	union cell cells[REPORT_MAX_COLUMNS] = { 0 };
	if (report_has_failed(report))
		return false;
	for (size_t i = 0; i + 1 < table->width; i++)
		cells[i] = ((const union cell *)row)[table->sources[i]];
	table->n_added++;
	if (!table->is_sorted)
		return table->n_added <= report->limit && pass_on(report, cells);

	keep_texts(table, cells, &table->pool);
	buffer_append(&table->rows, cells, table->width * sizeof(*cells));
	if (report->limit <= MAX_SORTED_ROWS / 2 &&
	    count_held(table) >= MIN(2 * report->limit + SLACK_ROWS, MAX_SORTED_ROWS))
		sort_and_cut(table, report->limit);
	if (count_held(table) > MAX_SORTED_ROWS)
		error_set(report->error, -E2BIG,
		          "the report has over 2 million rows to sort; narrow it, or give a "
		          "--limit of up to a million");
	return !report_has_failed(report);
}

void report_table_end(struct report *report)
{
	struct report_table *table = report->table;
	if (!table)
		return;
	if (!report_has_failed(report)) {
		begin(report);
		sort_and_cut(table, report->limit);
		union cell *rows = (void *)table->rows.data;
		for (size_t i = 0;
		     i < count_held(table) && pass_on(report, rows + i * table->width);)
			i++;
	}
	if (table->n_added > report->limit && table->is_sorted)
		report_note(report, "these are the first %zu of %zu rows; --limit 0 gives all",
		            report->limit, table->n_added);
	else if (table->n_added > report->limit)
		report_note(report, "these are the first %zu rows; --limit 0 gives all",
		            report->limit);
	buffer_done(&table->rows);
	pool_done(&table->pool);
	free(table);
	report->table = NULL;
}
