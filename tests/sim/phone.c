#include "tests/sim/phone.h"

#include <stdlib.h>

#include "tests/sim/counters.h"
#include "tests/sim/display.h"
#include "tests/sim/scanner.h"
#include "tests/sim/service.h"
#include "tests/sim/vulkan_memory.h"

/* Everything that acts on a timer of its own. The scheduler runs in between. */
enum part {
	PART_SERVICE,
	PART_SCANNER,
	PART_GPU,
	PART_COUNTERS,
	PART_DISPLAY,
	PART_TIDY_MEMORY,
	PART_LEAKY_MEMORY,
	PART_COUNT,
};

enum { TIDY_APP = 3, LEAKY_APP = 1 };

struct phone {
	struct recorder recorder;
	struct tasks tasks;
	struct scheduler scheduler;
	struct service service;
	struct scanner scanner;
	struct gpu gpu;
	struct counters counters;
	struct display display;
	struct vulkan_memory tidy_memory, leaky_memory;
	int64_t due[PART_COUNT];
};

#define SYSTEM_SOURCES "linux.ftrace", "linux.process_stats", "linux.system_info"
static const char *const system_sources[] = { SYSTEM_SOURCES, NULL };
static const char *const all_sources[] = {
	SYSTEM_SOURCES,
	"gpu.renderstages",
	"gpu.counters",
	"gpu.log",
	"android.gpu.memory",
	"vulkan.memory_tracker",
	"VulkanAPI",
	"android.surfaceflinger.frame",
	"android.surfaceflinger.frametimeline",
	NULL,
};

static void init_graphics(struct phone *phone, struct random *random)
{
	struct gpu *gpu = &phone->gpu;
	gpu_init(gpu, &phone->scheduler, random_fork(random));
	counters_init(&phone->counters, gpu, random_fork(random));
	display_init(&phone->display, gpu, random_fork(random));
	vulkan_memory_init(&phone->tidy_memory, gpu, phone->tasks.apps[TIDY_APP],
	                   random_fork(random), false);
	vulkan_memory_init(&phone->leaky_memory, gpu, phone->tasks.apps[LEAKY_APP],
	                   random_fork(random), true);
}

struct phone *phone_new(const struct phone_options *options)
{
	struct phone *phone = xcalloc(1, sizeof(*phone));
	struct recorder *recorder = &phone->recorder;
	struct random random = { options->seed };
	bool has_graphics = phone_has_graphics(options);

	recorder_init(recorder, options->cpu_count);
	/* It has been up for some hours or days, and asleep for part of that. */
	recorder->start = random_between(&random, 10000, 400000) * SECOND;
	recorder->now = recorder->start += random_between(&random, 0, SECOND);
	recorder->suspended = recorder->start / 100 * random_between(&random, 10, 60);
	recorder->compact_sched = options->profile != PROFILE_PLAIN;
	recorder->unix_start = options->unix_start;
	recorder->selection = options->selection;

	tasks_init(&phone->tasks, random_fork(&random), options->thread_count, options->cpu_count);
	scheduler_init(&phone->scheduler, recorder, &phone->tasks, random_fork(&random),
	               options->profile != PROFILE_GPU);
	service_init(&phone->service, recorder, random_fork(&random),
	             has_graphics ? all_sources : system_sources);
	scanner_init(&phone->scanner, recorder, &phone->tasks, random_fork(&random));
	if (has_graphics)
		init_graphics(phone, &random);
	for (int part = 0; part < PART_COUNT; part++) {
		bool active = has_graphics || part < PART_GPU;
		phone->due[part] =
			active ? recorder->now + random_between(&random, MS, 5 * MS) : NEVER;
	}
	return phone;
}

void phone_free(struct phone *phone)
{
	tasks_done(&phone->tasks);
	recorder_done(&phone->recorder);
	free(phone);
}

struct recorder *phone_recorder(struct phone *phone)
{
	return &phone->recorder;
}

static int64_t step(struct phone *phone, enum part part)
{
	switch (part) {
	case PART_SERVICE:
		return service_step(&phone->service);
	case PART_SCANNER:
		return scanner_step(&phone->scanner);
	case PART_GPU:
		return gpu_step(&phone->gpu);
	case PART_COUNTERS:
		return counters_step(&phone->counters);
	case PART_DISPLAY:
		return display_step(&phone->display);
	case PART_TIDY_MEMORY:
		return vulkan_memory_step(&phone->tidy_memory);
	case PART_LEAKY_MEMORY:
		return vulkan_memory_step(&phone->leaky_memory);
	case PART_COUNT:
		break;
	}
	return NEVER;
}

void phone_run_until(struct phone *phone, int64_t time)
{
	for (;;) {
		enum part first = 0;
		for (enum part part = 1; part < PART_COUNT; part++)
			if (phone->due[part] < phone->due[first])
				first = part;
		scheduler_run_until(&phone->scheduler, MIN(phone->due[first], time));
		if (phone->due[first] >= time)
			return;
		phone->due[first] = step(phone, first);
	}
}

void phone_stop_tracing(struct phone *phone)
{
	service_stop(&phone->service);
}
