/* How a report's table is dressed on a terminal: short headings, bars and colour. */
#pragma once

#include "ctl/format.h"

#define STYLE_HEADING "\x1b[1m"
#define STYLE_END "\x1b[0m"

/* The length of the name without a unit that its cells show anyway. */
size_t style_heading_size(const struct table *table, size_t column);
/* Whether the column's percentages are followed by a bar. */
bool style_has_bar(const struct table *table, size_t column);
void style_append_bar(struct buffer *out, double percent);
/* The escape sequence to print a cell in, or NULL. */
const char *style_of_cell(const struct table *table, size_t column, const char *text);
/* Of the columns that do not fit the terminal, those with a higher rank are left out first. */
int style_rank(const struct table *table, size_t column);
