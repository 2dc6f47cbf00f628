/* A series over a report's window, as a few block characters for the `trend` column. */
#pragma once

#include "daemon/reports/window.h"

#define SPARKLINE_CELLS 16

/* Zero it to start, and fill it with one of the two functions. Times may come in any order. */
struct sparkline {
	struct sparkline_cell {
		double height;
		int64_t weight; /* 0 if nothing is known of the cell */
	} cells[SPARKLINE_CELLS];
};

/* A value that held over [start, end). Each cell shows the mean of those in it, by time. */
void sparkline_add_level(struct sparkline *line, const struct window *window, int64_t start,
                         int64_t end, double value);
/* A value that belongs to [start, end), or to the instant if those are equal. Each cell shows the
 * largest of those in it. */
void sparkline_add_peak(struct sparkline *line, const struct window *window, int64_t start,
                        int64_t end, double value);

/* Scaled from zero to the highest cell, with a space where nothing is known; NULL if that is all.
 */
const struct text *sparkline_text(const struct sparkline *line, struct pool *pool);
