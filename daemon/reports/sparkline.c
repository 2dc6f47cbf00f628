#include "daemon/reports/sparkline.h"

#include <math.h>

static size_t cell_at(const struct window *window, int64_t ts)
{
	if (ts <= window->since)
		return 0;
	if (ts >= window->until)
		return SPARKLINE_CELLS - 1;
	return (size_t)((__int128_t)(ts - window->since) * SPARKLINE_CELLS / window_length(window));
}

static int64_t cell_start(const struct window *window, size_t cell)
{
	return window->since +
	       (int64_t)howmany((__int128_t)window_length(window) * cell, SPARKLINE_CELLS);
}

void sparkline_add_level(struct sparkline *line, const struct window *window, int64_t start,
                         int64_t end, double value)
{
	if (!isfinite(value) || window_clip(window, start, end) <= 0)
		return;
	for (size_t i = cell_at(window, start), last = cell_at(window, end - 1); i <= last; i++) {
		struct sparkline_cell *cell = &line->cells[i];
		int64_t weight =
			MIN(end, cell_start(window, i + 1)) - MAX(start, cell_start(window, i));
		if (weight <= 0)
			continue;
		cell->weight = saturating_add(cell->weight, weight);
		cell->height += (value - cell->height) * ((double)weight / (double)cell->weight);
	}
}

void sparkline_add_peak(struct sparkline *line, const struct window *window, int64_t start,
                        int64_t end, double value)
{
	if (!isfinite(value) || !window_counts(window, start, end))
		return;
	for (size_t i = cell_at(window, start), last = cell_at(window, MAX(end - 1, start));
	     i <= last; i++) {
		struct sparkline_cell *cell = &line->cells[i];
		cell->height = cell->weight ? MAX(cell->height, value) : value;
		cell->weight = 1;
	}
}

const struct text *sparkline_text(const struct sparkline *line, struct pool *pool)
{
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const long tallest = ARRAY_SIZE(blocks) - 1;
	double low = 0;
	double high = 0;
	bool is_known = false;
	for (size_t i = 0; i < SPARKLINE_CELLS; i++) {
		low = fmin(low, line->cells[i].height);
		high = fmax(high, line->cells[i].height);
		is_known |= line->cells[i].weight > 0;
	}
	if (!is_known)
		return NULL;
	struct buffer drawn = { 0 };
	for (size_t i = 0; i < SPARKLINE_CELLS; i++) {
		double share = (line->cells[i].height - low) / (high - low);
		long block = share > 0 ? lround(fmin(share, 1) * (double)tallest) : 0;
		buffer_printf(&drawn, "%s", line->cells[i].weight ? blocks[block] : " ");
	}
	const struct text *text = pool_add(pool, buffer_bytes(&drawn));
	buffer_done(&drawn);
	return text;
}
