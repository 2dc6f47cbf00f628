/* The parts of the screen. Each draws from the pen's line down, and leaves it on the next. */
#pragma once

#include "ctl/top/sample.h"
#include "ctl/top/screen.h"

#define HISTORY_LENGTH 256

enum task_order { BY_CPU, BY_GPU, BY_MEMORY, BY_VULKAN, BY_FPS, BY_ID, BY_NAME };

/* The key for each order, in turn. */
#define ORDER_KEYS "cgmvfpn"

struct view {
	struct sample sample;
	/* Percentages from earlier samples, newest last. */
	double cpu_history[HISTORY_LENGTH], gpu_history[HISTORY_LENGTH];
	size_t n_history;
	enum task_order order;
	bool is_reversed, is_paused, is_late, shows_help;
	int first_row; /* of the tasks */
};

/* Adds the sample to the history. */
void view_remember(struct view *view);
void view_draw(struct view *view);

void draw_cpus(struct pen *pen, const struct view *view, int most_lines);
void draw_gpus(struct pen *pen, const struct view *view, int most_lines);
void draw_frames(struct pen *pen, const struct view *view, int most_lines);
void draw_tasks(struct pen *pen, struct view *view, int most_lines);
