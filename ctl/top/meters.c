/* The device as a whole: CPUs by cluster, GPUs and frames. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/top/view.h"

#define LABEL_WIDTH 8
#define NARROWEST_CPU 24
#define WIDEST_CPU 44
#define CPU_TEXT_WIDTH 18
#define MOST_LAYERS 6

struct cpu {
	int64_t number;
	const char *cluster;
	double load, khz;
};

/* In an array to free, with the CPUs of a cluster together. */
static struct cpu *list_cpus(const struct sample *sample, size_t *count)
{
	const struct sheet *list = &sample->reports.cpu_list, *busy = &sample->reports.cpus;
	struct cpu *cpus = NULL;
	*count = 0;
	for (size_t first = 0; busy->n_rows > 0 && first < list->n_rows; first++) {
		const char *cluster = sheet_text(list, first, "cluster");
		if (sheet_find(list, "cluster", cluster) < first)
			continue;
		for (size_t row = first; row < list->n_rows; row++)
			if (strcmp(sheet_text(list, row, "cluster"), cluster) == 0)
				*ARRAY_PUSH(cpus, *count) =
					(struct cpu){ sheet_count(list, row, "cpu"), cluster, 0,
					              NAN };
	}
	for (size_t row = 0; row < busy->n_rows; row++) {
		struct cpu seen = { sheet_count(busy, row, "cpu"), sheet_text(busy, row, "cluster"),
			            sample_cpu_load(sample, busy, row),
			            sheet_number(busy, row, "mean_khz") };
		/* Where machines share a number, it shows the busiest. */
		for (struct cpu *cpu = cpus; cpu < cpus + *count; cpu++)
			if (cpu->number == seen.number && strcmp(cpu->cluster, seen.cluster) == 0 &&
			    cpu->load <= seen.load)
				*cpu = seen;
	}
	return cpus;
}

static double mean_load(const struct cpu *cpus, size_t count)
{
	double sum = 0;
	for (size_t i = 0; i < count; i++)
		sum += cpus[i].load;
	return count ? sum / (double)count : NAN;
}

void view_remember(struct view *view)
{
	size_t count;
	struct cpu *cpus = list_cpus(&view->sample, &count);
	double *histories[] = { view->cpu_history, view->gpu_history };
	double newest[] = { mean_load(cpus, count),
		            sheet_number(&view->sample.reports.gpus, 0, "busy_pct") };
	for (size_t i = 0; i < ARRAY_SIZE(histories); i++) {
		memmove(histories[i], histories[i] + 1, (HISTORY_LENGTH - 1) * sizeof(double));
		histories[i][HISTORY_LENGTH - 1] = newest[i];
	}
	view->n_history = MIN(view->n_history + 1, HISTORY_LENGTH);
	free(cpus);
}

static enum ink load_ink(double percent, enum ink usual)
{
	return percent >= 90 ? INK_BAD : percent >= 75 ? INK_WARNING : usual;
}

static void draw_load(struct pen *pen, int meter_width, enum ink ink, double percent)
{
	pen_meter(pen, meter_width, load_ink(percent, ink), percent);
	pen_number(pen, -4, INK_STRONG, 0, percent);
	pen_write(pen, 1, INK_FAINT, "%%");
}

static void draw_history(struct pen *pen, const struct view *view, const double *history,
                         enum ink ink)
{
	pen->x += 3;
	int count = view->n_history > 1 ? MIN((int)view->n_history, pen_room(pen) - 1) : 0;
	for (int i = HISTORY_LENGTH - count; i < HISTORY_LENGTH; i++)
		pen_level(pen, load_ink(history[i], ink), history[i]);
}

static int wide_meter(void)
{
	return MAX(MIN(COLS / 3, COLS - LABEL_WIDTH - 6), 0);
}

static size_t cluster_size(const struct cpu *cpus, const struct cpu *end)
{
	size_t size = 1;
	while (cpus + size < end && strcmp(cpus[size].cluster, cpus->cluster) == 0)
		size++;
	return size;
}

static void draw_cluster(struct pen *pen, const struct cpu *cpus, size_t count, size_t across)
{
	int width = MIN((COLS - LABEL_WIDTH + 1) / (int)across, WIDEST_CPU);
	for (size_t i = 0; i < count; i++) {
		if (i > 0 && i % across == 0)
			pen_next_line(pen);
		pen->x = LABEL_WIDTH + (int)(i % across) * width;
		pen_number(pen, -2 - (cpus[i].number > 99), INK_FAINT, 0, (double)cpus[i].number);
		pen->x++;
		draw_load(pen, width - CPU_TEXT_WIDTH, INK_CPU, cpus[i].load);
		if (!isnan(cpus[i].khz))
			pen_write(pen, 0, INK_FAINT, " %.1f GHz", cpus[i].khz / 1e6);
	}
}

/* With no room for a meter each, a CPU gets one column. */
static void draw_cluster_briefly(struct pen *pen, const struct cpu *cpus, size_t count)
{
	draw_load(pen, wide_meter(), INK_CPU, mean_load(cpus, count));
	pen->x += 3;
	for (size_t i = 0; i < count; i++)
		pen_level(pen, load_ink(cpus[i].load, INK_CPU), cpus[i].load);
}

void draw_cpus(struct pen *pen, const struct view *view, int most_lines)
{
	size_t count, largest = 1, size;
	struct cpu *cpus = list_cpus(&view->sample, &count);
	if (count == 0 || most_lines < 1) {
		free(cpus);
		return;
	}
	int end_y = pen->y + most_lines;
	pen_write(pen, LABEL_WIDTH, INK_STRONG, " CPU");
	draw_load(pen, wide_meter(), INK_CPU, mean_load(cpus, count));
	draw_history(pen, view, view->cpu_history, INK_CPU);
	pen_next_line(pen);

	size_t fitting = (size_t)MAX((COLS - LABEL_WIDTH + 1) / NARROWEST_CPU, 0);
	int n_lines = 0, n_clusters = 0;
	for (size_t i = 0; i < count; i += size, n_clusters++) {
		size = cluster_size(cpus + i, cpus + count);
		largest = MAX(largest, size);
	}
	/* As few lines as can be, filled evenly. */
	size_t across = howmany(largest, howmany(largest, MAX(fitting, 1)));
	for (size_t i = 0; i < count; i += size) {
		size = cluster_size(cpus + i, cpus + count);
		n_lines += (int)howmany(size, across);
	}
	bool is_brief = fitting == 0 || pen->y + n_lines > end_y;
	for (size_t i = 0; i < count && (!is_brief || n_clusters < most_lines); i += size) {
		size = cluster_size(cpus + i, cpus + count);
		pen_write(pen, LABEL_WIDTH, INK_FAINT, " %s", cpus[i].cluster);
		if (is_brief)
			draw_cluster_briefly(pen, cpus + i, size);
		else
			draw_cluster(pen, cpus + i, size, across);
		pen_next_line(pen);
	}
	free(cpus);
}

/* Of the whole device: the kernel's count, which has no process. */
static size_t find_gpu_memory(const struct sheet *memory)
{
	size_t row = 0;
	while (row < memory->n_rows && (sheet_count(memory, row, "pid") >= 0 ||
	                                strcmp(sheet_text(memory, row, "kind"), "total") != 0))
		row++;
	return row;
}

void draw_gpus(struct pen *pen, const struct view *view, int most_lines)
{
	const struct sheet *gpus = &view->sample.reports.gpus;
	const struct sheet *memory = &view->sample.reports.memory;
	int end_y = pen->y + most_lines;
	for (size_t row = 0; row < gpus->n_rows && pen->y < end_y; row++) {
		int gpu = (int)sheet_count(gpus, row, "gpu");
		pen_write(pen, LABEL_WIDTH, INK_STRONG, " GPU %.*d", gpus->n_rows > 1, MAX(gpu, 0));
		draw_load(pen, wide_meter(), INK_GPU, sheet_number(gpus, row, "busy_pct"));
		if (row == 0)
			draw_history(pen, view, view->gpu_history, INK_GPU);
		pen_next_line(pen);
	}
	size_t total = find_gpu_memory(memory);
	if (total == memory->n_rows || pen->y >= end_y)
		return;
	double end = sheet_number(memory, total, "end_bytes");
	double change = end - sheet_number(memory, total, "start_bytes");
	pen_write(pen, 0, gpus->n_rows ? INK_FAINT : INK_STRONG, "%s",
	          gpus->n_rows ? " memory " : " GPU memory ");
	pen_quantity(pen, 0, INK_STRONG, UNIT_BYTES, end);
	pen_write(pen, 0, INK_FAINT, "   peak ");
	pen_quantity(pen, 0, INK_PLAIN, UNIT_BYTES, sheet_number(memory, total, "peak_bytes"));
	if (fabs(change) > 0) {
		pen_write(pen, 0, INK_FAINT, "   %s ", change > 0 ? "up" : "down");
		pen_quantity(pen, 0, INK_PLAIN, UNIT_BYTES, fabs(change));
	}
	pen_next_line(pen);
}

static int by_layer(const void *a, const void *b, void *frames)
{
	return strcmp(sheet_text(frames, *(const size_t *)a, "layer"),
	              sheet_text(frames, *(const size_t *)b, "layer"));
}

void draw_frames(struct pen *pen, const struct view *view, int most_lines)
{
	static const struct {
		const char *title, *column;
		int width;
	} columns[] = {
		{ "FPS", "fps", 7 },     { "P99", "p99_ns", 9 }, { "STUTTERS", "stutters", 10 },
		{ "JANKY", "janky", 7 }, { "MAX", "max_ns", 9 }, { "TREND", "trend", 18 }
	};
	const struct sheet *frames = &view->sample.reports.frames;
	if (frames->n_rows == 0 || most_lines < 3)
		return;
	int name_width = COLS - 1;
	size_t n_columns = 0;
	while (n_columns < ARRAY_SIZE(columns) &&
	       name_width - columns[n_columns].width >= MIN(COLS / 3, 36))
		name_width -= columns[n_columns++].width;
	name_width = MAX(MIN(name_width, 56), 1);
	/* The busiest layers, in an order that does not change with every frame. */
	size_t n_rows = MIN(MIN(frames->n_rows, (size_t)most_lines - 2), MOST_LAYERS);
	size_t rows[MOST_LAYERS];
	for (size_t i = 0; i < n_rows; i++)
		rows[i] = i;
	qsort_r(rows, n_rows, sizeof(*rows), by_layer, (void *)frames);

	pen_next_line(pen);
	pen_write(pen, 0, INK_STRONG, " Frames");
	if (n_rows < frames->n_rows)
		pen_write(pen, 0, INK_FAINT, "  %zu of %zu layers", n_rows, frames->n_rows);
	pen->x = name_width;
	for (size_t i = 0; i < n_columns; i++)
		pen_write(pen, -columns[i].width, INK_FAINT, "%s", columns[i].title);
	pen_next_line(pen);
	for (size_t line = 0; line < n_rows; line++) {
		size_t row = rows[line];
		pen_write(pen, name_width, INK_PLAIN, " %s", sheet_text(frames, row, "layer"));
		for (size_t i = 0; i < n_columns; i++) {
			const char *column = columns[i].column;
			double value = sheet_number(frames, row, column);
			int width = -columns[i].width;
			if (strcmp(column, "trend") == 0)
				pen_write(pen, width, INK_GOOD, "%s",
				          sheet_text(frames, row, column));
			else if (strcmp(column, "fps") == 0)
				pen_number(pen, width, INK_STRONG, 1, value);
			else if (strstr(column, "_ns"))
				pen_quantity(pen, width, INK_PLAIN, UNIT_NS, value);
			else
				pen_number(pen, width, value > 0 ? INK_BAD : INK_FAINT, 0, value);
		}
		pen_next_line(pen);
	}
}
