/* The table of processes, or of threads. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/top/view.h"

#define ID_WIDTH 8
#define METER_WIDTH 10
#define NARROWEST_NAME 16
#define THREAD_NAME_WIDTH 17
#define WIDEST_NAME 64
#define N_MEASURES BY_ID

struct task {
	int64_t id; /* -1 if it is unknown */
	const char *name, *process;
	double measures[N_MEASURES]; /* NAN where there is none */
};

struct tasks {
	struct task *items;
	size_t count;
};

static const struct {
	const char *title;
	int width;
	enum ink meter; /* INK_PLAIN for none */
} measures[N_MEASURES] = {
	[BY_CPU] = { "CPU%", 7, INK_CPU },          [BY_GPU] = { "GPU%", 7, INK_GPU },
	[BY_MEMORY] = { "GPU MEM", 10, INK_PLAIN }, [BY_VULKAN] = { "VULKAN", 10, INK_PLAIN },
	[BY_FPS] = { "FPS", 7, INK_PLAIN },
};

static struct task *add_task(struct tasks *tasks, int64_t id, const char *name, const char *process)
{
	struct task *task = ARRAY_PUSH(tasks->items, tasks->count);
	*task = (struct task){ id, name, process, { NAN, NAN, NAN, NAN, NAN } };
	return task;
}

static double *measure_of(struct tasks *tasks, const struct sheet *sheet, size_t row,
                          enum task_order which)
{
	int64_t pid = sheet_count(sheet, row, "pid");
	const char *name = sheet_text(sheet, row, "process");
	for (struct task *task = tasks->items; task < tasks->items + tasks->count; task++)
		if (task->id == pid && strcmp(task->name, name) == 0)
			return &task->measures[which];
	return &add_task(tasks, pid, name, "")->measures[which];
}

static void add(double *sum, double value)
{
	*sum = isnan(*sum) ? value : *sum + fmax(value, 0);
}

static void add_graphics(struct tasks *tasks, const struct reports *reports)
{
	const struct sheet *gpu = &reports->gpu_users, *memory = &reports->memory,
			   *frames = &reports->frames;
	for (size_t row = 0; row < gpu->n_rows; row++)
		add(measure_of(tasks, gpu, row, BY_GPU), sheet_number(gpu, row, "busy_pct"));
	for (size_t row = 0; row < memory->n_rows; row++) {
		const char *kind = sheet_text(memory, row, "kind");
		double bytes = sheet_number(memory, row, "end_bytes");
		if (bytes > 0 && strcmp(kind, "device") == 0)
			add(measure_of(tasks, memory, row, BY_VULKAN), bytes);
		if (bytes > 0 && strcmp(kind, "total") == 0 && sheet_count(memory, row, "pid") >= 0)
			add(measure_of(tasks, memory, row, BY_MEMORY), bytes);
	}
	/* The layer with most frames comes first, and speaks for its process. */
	for (size_t row = frames->n_rows; row-- > 0;)
		if (sheet_count(frames, row, "pid") >= 0)
			*measure_of(tasks, frames, row, BY_FPS) = sheet_number(frames, row, "fps");
}

static struct tasks list_tasks(const struct sample *sample)
{
	const struct sheet *users = &sample->reports.cpu_users;
	bool by_thread = sample->question.by_thread;
	struct tasks tasks = { 0 };
	for (size_t row = 0; row < users->n_rows; row++)
		add_task(&tasks, sheet_count(users, row, by_thread ? "tid" : "pid"),
		         sheet_text(users, row, by_thread ? "thread" : "process"),
		         by_thread ? sheet_text(users, row, "process") : "")
			->measures[BY_CPU] = sample_cpu_load(sample, users, row);
	if (!by_thread)
		add_graphics(&tasks, &sample->reports);
	return tasks;
}

static int largest_first(double a, double b)
{
	return (a < b) - (a > b);
}

/* Whichever way round, what has no value comes last. */
static int compare_tasks(const void *left, const void *right, void *context)
{
	const struct view *view = context;
	const struct task *a = left, *b = right;
	int by_id = (a->id > b->id) - (a->id < b->id);
	int order = view->order == BY_NAME ? strcasecmp(a->name, b->name) : by_id;
	if (view->order < N_MEASURES) {
		double first = a->measures[view->order], second = b->measures[view->order];
		if (!isnan(first) != !isnan(second))
			return isnan(first) ? 1 : -1;
		order = largest_first(first, second);
	}
	if (order)
		return view->is_reversed ? -order : order;
	order = largest_first(fmax(a->measures[BY_CPU], -1), fmax(b->measures[BY_CPU], -1));
	return order ? order : by_id;
}

struct layout {
	bool shows[N_MEASURES];
	bool has_meters;
	int name_width;
};

/* Columns that are empty are left out, and then those that there is no room for. */
static struct layout lay_out(const struct tasks *tasks, enum task_order order)
{
	struct layout layout = { .name_width = COLS - ID_WIDTH - 2 };
	int meters_width = 0;
	if (order < N_MEASURES)
		layout.name_width -= measures[order].width;
	for (size_t i = 0; i < N_MEASURES; i++) {
		bool has_values = false;
		for (size_t row = 0; row < tasks->count; row++)
			has_values |= !isnan(tasks->items[row].measures[i]);
		layout.shows[i] =
			i == order ||
			(has_values && layout.name_width - measures[i].width >= NARROWEST_NAME);
		layout.name_width -= layout.shows[i] && i != order ? measures[i].width : 0;
		meters_width += layout.shows[i] && measures[i].meter ? METER_WIDTH + 1 : 0;
	}
	layout.has_meters = layout.name_width - meters_width >= 2 * NARROWEST_NAME;
	layout.name_width -= layout.has_meters ? meters_width : 0;
	layout.name_width = MAX(MIN(layout.name_width, WIDEST_NAME), 1);
	return layout;
}

static void draw_title(struct pen *pen, const struct view *view, enum task_order order, int width,
                       const char *title)
{
	bool is_sorted = view->order == order;
	bool descends = (order < N_MEASURES) != view->is_reversed;
	pen_write(pen, width, is_sorted ? INK_SORTED : INK_BAR, "%s%s",
	          is_sorted ? descends ? "▼" : "▲" : "", title);
}

static void draw_titles(struct pen *pen, const struct view *view, const struct layout *layout)
{
	bool by_thread = view->sample.question.by_thread;
	pen_write(&(struct pen){ pen->y, 0 }, COLS, INK_BAR, " ");
	draw_title(pen, view, BY_ID, -ID_WIDTH, by_thread ? "TID" : "PID");
	pen->x++;
	draw_title(pen, view, BY_NAME, layout->name_width, by_thread ? "THREAD" : "PROCESS");
	for (enum task_order i = 0; i < N_MEASURES; i++) {
		if (!layout->shows[i])
			continue;
		draw_title(pen, view, i, -measures[i].width, measures[i].title);
		pen->x += layout->has_meters && measures[i].meter ? METER_WIDTH + 1 : 0;
	}
	pen_next_line(pen);
}

static void draw_task(struct pen *pen, const struct task *task, const struct layout *layout)
{
	pen_number(pen, -ID_WIDTH, INK_FAINT, 0, task->id < 0 ? NAN : (double)task->id);
	bool shows_process = *task->process && layout->name_width >= 2 * THREAD_NAME_WIDTH;
	pen->x++;
	pen_write(pen, shows_process ? THREAD_NAME_WIDTH : layout->name_width,
	          *task->name ? INK_PLAIN : INK_FAINT, "%s",
	          *task->name ? task->name : "(unknown)");
	if (shows_process)
		pen_write(pen, layout->name_width - THREAD_NAME_WIDTH, INK_FAINT, " %s",
		          task->process);
	for (size_t i = 0; i < N_MEASURES; i++) {
		double value = task->measures[i];
		if (!layout->shows[i])
			continue;
		if (i == BY_MEMORY || i == BY_VULKAN)
			pen_quantity(pen, -measures[i].width, INK_PLAIN, UNIT_BYTES, value);
		else
			pen_number(pen, -measures[i].width, INK_PLAIN, 1, value);
		if (!layout->has_meters || !measures[i].meter)
			continue;
		if (value >= 100.0 / 4 / METER_WIDTH)
			pen_meter(&(struct pen){ pen->y, pen->x + 1 }, METER_WIDTH,
			          measures[i].meter, value);
		pen->x += METER_WIDTH + 1;
	}
	pen_next_line(pen);
}

void draw_tasks(struct pen *pen, struct view *view, int most_lines)
{
	struct tasks tasks = list_tasks(&view->sample);
	if (tasks.count == 0) {
		pen_write(pen, 0, INK_FAINT, " No process used a CPU or the GPU in this window.");
		return;
	}
	qsort_r(tasks.items, tasks.count, sizeof(*tasks.items), compare_tasks, view);
	struct layout layout = lay_out(&tasks, view->order);
	int n_rows = MIN(most_lines - 1, (int)tasks.count);
	view->first_row = MAX(MIN(view->first_row, (int)tasks.count - n_rows), 0);
	if (n_rows > 0)
		draw_titles(pen, view, &layout);
	for (int i = 0; i < n_rows; i++)
		draw_task(pen, &tasks.items[view->first_row + i], &layout);
	free(tasks.items);
}
