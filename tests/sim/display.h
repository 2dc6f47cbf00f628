/* The apps that draw, paced by the display. At each vsync the frames latched at the last one reach
 * the screen, finished ones are latched, and apps with nothing in flight start another. */
#pragma once

#include "tests/sim/compositor.h"
#include "tests/sim/driver.h"
#include "tests/sim/gpu.h"

struct app {
	const struct workload *workload;
	struct task *process;
	struct driver driver;
	struct layer layer;
	bool animating;
	uint32_t frame_count;
	struct frame drawing;
	struct frame latched;
};

struct display {
	struct gpu *gpu;
	struct random random;
	struct compositor compositor;
	struct app apps[APP_COUNT];
	int64_t last_token;
	int64_t last_vsync;
	int64_t latched_at; /* 0 if the last vsync found nothing new */
};

void display_init(struct display *display, struct gpu *gpu, struct random random);
/* Returns when to call it again. */
int64_t display_step(struct display *display);
