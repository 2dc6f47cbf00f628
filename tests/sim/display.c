#include "tests/sim/display.h"

struct workload {
	int64_t cpu_time;
	int64_t gpu_time;
	enum driver_style style;
	uint32_t min_passes, max_passes;
	uint32_t frames_between_pauses; /* on average */
};

/* In the order of tasks.apps: a launcher, a map, a browser and a game. */
static const struct workload workloads[APP_COUNT] = {
	{ 2000 * US, 600 * US, DRIVER_INTERNED, 2, 4, 60 },
	{ 2600 * US, 1800 * US, DRIVER_LEGACY, 5, 8, 400 },
	{ 3200 * US, 1100 * US, DRIVER_LEGACY_ANONYMOUS, 3, 6, 150 },
	{ 4500 * US, 4400 * US, DRIVER_INTERNED, 12, MAX_PASSES, 100000 },
};

enum { FRAMES_IN_A_PAUSE = 40, FRAMES_PER_SLOW_FRAME = 150 };

void display_init(struct display *display, struct gpu *gpu, struct random random)
{
	struct recorder *recorder = gpu->sequence.recorder;
	struct tasks *tasks = gpu->scheduler->tasks;

	display->gpu = gpu;
	display->random = random;
	display->last_token = random_between(&display->random, 100000, 9000000);
	compositor_init(&display->compositor, recorder, tasks->surface_flinger);
	for (uint32_t i = 0; i < APP_COUNT; i++) {
		struct app *app = &display->apps[i];
		app->workload = &workloads[i];
		app->process = tasks->apps[i];
		app->animating = true;
		app->layer.pid = app->process->tid;
		app->layer.first_buffer_id = 100 * (i + 1) + random_below(&display->random, 90);
		format_text(app->layer.name, sizeof(app->layer.name), "%s/.MainActivity#%u",
		            app->process->cmdline, random_below(&display->random, 900));
		driver_init(&app->driver, recorder, app->process + 1, random_fork(&display->random),
		            app->workload->style, i);
	}
}

static void start_frame(struct display *display, struct app *app, int64_t now)
{
	const struct workload *workload = app->workload;
	struct random *random = &display->random;
	struct frame *frame = &app->drawing;

	/* Now and then a frame is slow, on the CPU or on the GPU. */
	int64_t cpu_time = random_around(random, workload->cpu_time, 0.3F);
	int64_t gpu_time = workload->gpu_time;
	if (random_one_in(random, FRAMES_PER_SLOW_FRAME)) {
		if (random_percent(random, 70))
			cpu_time += random_around(random, 20 * MS, 0.7F);
		else
			gpu_time *= 4;
	}

	*frame = (struct frame){ .number = ++app->frame_count,
		                 .token = ++display->last_token,
		                 .vsync = now };
	frame->started = now + random_around(random, 250 * US, 0.6F);
	frame->queued = frame->started + cpu_time;
	frame->pass_count =
		(uint32_t)random_between(random, workload->min_passes, workload->max_passes);
	/* The first pass is the heaviest. */
	for (uint32_t pass = 0; pass < frame->pass_count; pass++)
		frame->pass_durations[pass] =
			random_around(random, gpu_time / (2 * pass + 3), 0.35F);
	scheduler_interrupt(display->gpu->scheduler, app->process);
}

static void book_gpu(struct display *display, struct frame *frame)
{
	int64_t duration = 0;
	for (uint32_t pass = 0; pass < frame->pass_count; pass++)
		duration += frame->pass_durations[pass];
	frame->gpu_start = gpu_book(display->gpu, frame->queued, duration);
	frame->gpu_end = frame->gpu_start + duration;
}

static void present(struct display *display)
{
	int64_t token = ++display->last_token;
	compositor_write_display_frame(&display->compositor, token, display->last_vsync,
	                               display->latched_at);
	for (struct app *app = display->apps; app < display->apps + APP_COUNT; app++) {
		if (app->latched.number)
			compositor_write_surface_frame(&display->compositor, &app->layer,
			                               &app->latched, token);
		app->latched.number = 0;
	}
	display->latched_at = 0;
}

static void latch(struct display *display, struct app *app, int64_t now)
{
	if (!display->latched_at) {
		display->latched_at = now + random_around(&display->random, 400 * US, 0.5F);
		scheduler_interrupt(display->gpu->scheduler,
		                    display->gpu->scheduler->tasks->surface_flinger);
	}
	driver_write_frame(&app->driver, &app->drawing);
	app->latched = app->drawing;
	app->latched.latched = display->latched_at + random_around(&display->random, 60 * US, 0.7F);
	app->drawing.number = 0;
}

int64_t display_step(struct display *display)
{
	int64_t now = display->gpu->sequence.recorder->now;
	if (display->latched_at)
		present(display);
	display->last_vsync = now;

	for (struct app *app = display->apps; app < display->apps + APP_COUNT; app++) {
		struct frame *frame = &app->drawing;
		if (frame->number && frame->gpu_start && frame->gpu_end < now)
			latch(display, app, now);
		if (random_one_in(&display->random, app->animating
		                                            ? app->workload->frames_between_pauses
		                                            : FRAMES_IN_A_PAUSE))
			app->animating = !app->animating;
		if (!frame->number && app->animating)
			start_frame(display, app, now);
		/* A frame that is held up on the CPU must not keep the GPU from the others. */
		if (frame->number && !frame->gpu_start && frame->queued < now + VSYNC_PERIOD / 2)
			book_gpu(display, frame);
	}
	return now + VSYNC_PERIOD + random_between(&display->random, -30 * US, 30 * US);
}
