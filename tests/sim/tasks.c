#include "tests/sim/tasks.h"

#include <stdlib.h>
#include <string.h>

#include "tests/sim/recorder.h"

enum { INIT_PID = 1, KTHREADD_PID = 2, FIRST_REUSED_TID = 300, DEFAULT_PID_MAX = 32768 };
enum { SYSTEM_UID = 1000, FIRST_APP_UID = 10100 };

static const char *const app_names[APP_COUNT] = {
	"com.example.launcher",
	"com.example.maps",
	"com.example.browser",
	"com.example.racer",
};

static const char *const other_processes[] = {
	"system_server",
	"com.android.systemui",
	"/system/bin/logd",
	"/system/bin/audioserver",
	"/vendor/bin/hw/composer-service",
	"com.example.messages",
	"/system/bin/netd",
	"com.android.phone",
	"/vendor/bin/hw/sensors-service",
	"com.example.keyboard",
	"/system/bin/servicemanager",
	"com.example.music",
	"/apex/com.android.adbd/bin/adbd",
	"/system/bin/cameraserver",
	"com.example.mail",
	"/system/bin/lmkd",
	"com.android.bluetooth",
	"/vendor/bin/thermal-engine",
	"com.example.photos",
	"/system/bin/statsd",
	"zygote64",
	"com.example.store",
	"/system/bin/vold",
	"com.android.nfc",
	"/system/bin/installd",
};

static const char *const thread_names[] = {
	"HeapTaskDaemon",  "Jit thread pool", "FinalizerDaemon", "ReferenceQueueD",
	"Signal Catcher",  "Profile Saver",   "queued-work-loo", "GPU completion",
	"InputDispatcher", "InputReader",     "android.bg",      "android.ui",
	"android.anim",    "android.display", "ConnectivityThr", "OkHttp Dispatch",
	"AudioTrack",      "SensorService",   "TimerDispatch",   "hwuiTask0",
	"hwuiTask1",
};
static const char *const numbered_thread_names[] = {
	"Thread-",        "pool-2-thread-", "AsyncTask #",
	"DefaultDispatc", "BG Thread #",    "glide-source-",
};
static const char *const kernel_thread_names[] = {
	"kworker/",   "kworker/u16:", "ksoftirqd/", "rcuop/",
	"migration/", "sugov:",       "irq/",       "crtc_commit:",
};
static const char *const commands[] = { "sh", "dumpsys", "getprop", "ip", "logcat", "dex2oat64" };

static int32_t allocate_tid(struct tasks *tasks, int32_t max_gap)
{
	/* The gaps stand for tasks that came and went unseen. */
	int32_t tid = tasks->last_tid + (int32_t)random_between(&tasks->random, 1, max_gap);
	while (tid >= tasks->tid_limit || tasks->tid_in_use[tid])
		tid = tid >= tasks->tid_limit ? FIRST_REUSED_TID : tid + 1;
	return tasks->last_tid = tid;
}

static void start_task(struct tasks *tasks, struct task *task, int32_t tid, struct task *leader)
{
	static const int32_t special_priorities[] = {
		100, 110, 130, 97, 116, 49, 112, 98, 118, 139
	};
	struct random *random = &tasks->random;

	*task = (struct task){ .tid = tid, .leader = leader, .state = TASK_ASLEEP, .prio = 120 };
	tasks->tid_in_use[tid] = true;
	if (random_percent(random, 40))
		task->prio = RANDOM_PICK_SKEWED(random, special_priorities);
	task->typical_run = random_around(random, 70 * US, 1.2F);
	task->block_percent = random_one_in(random, 4) ? 35 : 3;
	task->mark_percent = random_one_in(random, 3) ? 20 : 0;
}

static struct task *add_process(struct tasks *tasks, int32_t pid, const char *cmdline, int32_t uid)
{
	struct task *task = &tasks->all[tasks->lasting_count++];
	start_task(tasks, task, pid ? pid : allocate_tid(tasks, 700), task);
	task->cmdline = cmdline;
	task->ppid = pid == INIT_PID ? 0 : INIT_PID;
	task->uid = uid;

	/* A program's comm is its file name, and an app's the end of its package name. */
	const char *slash = strrchr(cmdline, '/');
	size_t length = strlen(cmdline);
	const char *comm = slash ? slash + 1 : cmdline + length - MIN(length, COMM_SIZE - 1);
	format_text(task->comm, COMM_SIZE, "%s", comm);
	return task;
}

static struct task *add_kernel_thread(struct tasks *tasks, int32_t pid, int32_t ppid)
{
	struct task *task = &tasks->all[tasks->lasting_count++];
	start_task(tasks, task, pid, task);
	task->ppid = ppid;
	task->is_kernel = true;
	task->mark_percent = 0;
	task->typical_run /= 3;
	return task;
}

static void name_thread(struct tasks *tasks, struct task *task)
{
	struct random *random = &tasks->random;
	uint32_t style = random_below(random, 3), number = 1 + random_skewed(random, 200);
	if (style == 0)
		format_text(task->comm, COMM_SIZE, "binder:%d_%X", task->leader->tid, number % 16);
	else if (style == 1)
		format_text(task->comm, COMM_SIZE, "%s%u",
		            RANDOM_PICK(random, numbered_thread_names), number);
	else
		format_text(task->comm, COMM_SIZE, "%s", RANDOM_PICK(random, thread_names));
}

static struct task *add_thread(struct tasks *tasks, struct task *leader)
{
	struct task *task = &tasks->all[tasks->lasting_count++];
	tasks->last_tid = leader->tid;
	start_task(tasks, task, allocate_tid(tasks, 300), leader);
	name_thread(tasks, task);
	return task;
}

static void add_graphics_processes(struct tasks *tasks)
{
	tasks->surface_flinger = add_process(tasks, 0, "/system/bin/surfaceflinger", SYSTEM_UID);
	tasks->surface_flinger->prio = 97;
	for (int i = 0; i < APP_COUNT; i++) {
		struct task *app = tasks->apps[i] =
			add_process(tasks, 0, app_names[i], FIRST_APP_UID + i);
		struct task *renderer = add_thread(tasks, app);
		format_text(renderer->comm, COMM_SIZE, "RenderThread");
		app->prio = renderer->prio = 110;
		app->mark_percent = renderer->mark_percent = 20;
		app->typical_run = renderer->typical_run = (i + 2) * 120 * US;
	}
}

static void add_lasting_tasks(struct tasks *tasks, uint32_t count, uint32_t cpu_count)
{
	struct random *random = &tasks->random;

	add_process(tasks, INIT_PID, "/system/bin/init", 0);
	add_process(tasks, TRACED_PROBES_PID, "/system/bin/traced_probes", TRACED_UID);
	format_text(add_kernel_thread(tasks, KTHREADD_PID, 0)->comm, COMM_SIZE, "kthreadd");
	for (uint32_t i = 0; i < count / 6; i++) {
		struct task *task = add_kernel_thread(tasks, allocate_tid(tasks, 8), KTHREADD_PID);
		const char *name = RANDOM_PICK_SKEWED(random, kernel_thread_names);
		bool per_cpu_worker = name == kernel_thread_names[0];
		format_text(task->comm, COMM_SIZE, per_cpu_worker ? "%s%u:%u" : "%s%u", name,
		            i % cpu_count, random_below(random, 4));
	}

	tasks->gpu_service = add_process(tasks, 0, "/system/bin/gpuservice", SYSTEM_UID);

	/* The processes from here on share the remaining threads; the first get the most. */
	uint32_t first_process = tasks->lasting_count;
	add_graphics_processes(tasks);
	for (uint32_t i = 0; i < MIN(ARRAY_SIZE(other_processes), count / 8); i++) {
		bool is_app = strncmp(other_processes[i], "com.", 4) == 0;
		add_process(tasks, 0, other_processes[i],
		            is_app ? FIRST_APP_UID + APP_COUNT + (int32_t)i : SYSTEM_UID);
	}
	uint32_t candidates = tasks->lasting_count - first_process;
	while (tasks->lasting_count < count)
		add_thread(tasks,
		           tasks->all[first_process + random_skewed(random, candidates)].leader);
}

static void choose_partners(struct tasks *tasks, struct task *task)
{
	for (int i = 0; i < PARTNER_COUNT; i++)
		task->partners[i] = tasks_pick(tasks);
}

void tasks_init(struct tasks *tasks, struct random random, uint32_t count, uint32_t cpu_count)
{
	*tasks = (struct tasks){ .random = random, .count = count, .last_tid = KTHREADD_PID };
	tasks->tid_limit = MAX(DEFAULT_PID_MAX, 8 * (int32_t)count);
	tasks->tid_in_use = xcalloc(tasks->tid_limit, sizeof(bool));
	tasks->all = xcalloc(count, sizeof(struct task));
	tasks->by_activity = xcalloc(count, sizeof(struct task *));
	add_lasting_tasks(tasks, count - count / 10, cpu_count);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t other = random_below(&tasks->random, i + 1);
		tasks->by_activity[i] = tasks->by_activity[other];
		tasks->by_activity[other] = &tasks->all[i];
	}
	for (uint32_t i = 0; i < tasks->lasting_count; i++)
		choose_partners(tasks, &tasks->all[i]);
	for (int i = 0; i < APP_COUNT; i++)
		tasks->apps[i]->partners[0] = tasks->apps[i] + 1;
}

void tasks_done(struct tasks *tasks)
{
	free(tasks->all);
	free(tasks->by_activity);
	free(tasks->tid_in_use);
}

struct task *tasks_pick(struct tasks *tasks)
{
	return tasks->by_activity[random_skewed(&tasks->random, tasks->count)];
}

struct task *tasks_fork(struct tasks *tasks, struct task *parent)
{
	struct random *random = &tasks->random;
	struct task *task =
		&tasks->all[random_between(random, tasks->lasting_count, tasks->count - 1)];
	/* Only lasting tasks have children, so that none outlives its process. */
	if (task->state != TASK_UNUSED || parent->runs_left || parent->is_kernel)
		return NULL;

	bool is_process = random_one_in(random, 6);
	start_task(tasks, task, allocate_tid(tasks, 24), is_process ? task : parent->leader);
	memcpy(task->comm, parent->comm, COMM_SIZE);
	task->ppid = parent->leader->tid;
	task->uid = parent->leader->uid;
	task->runs_left = 1 + (uint32_t)random_around(random, 4, 1.5F);
	task->needs_name = true;
	choose_partners(tasks, task);
	return task;
}

void tasks_rename(struct tasks *tasks, struct task *task)
{
	if (task->leader == task)
		format_text(task->comm, COMM_SIZE, "%s", RANDOM_PICK(&tasks->random, commands));
	else
		name_thread(tasks, task);
	task->needs_name = false;
}

void tasks_release(struct tasks *tasks, struct task *task)
{
	tasks->tid_in_use[task->tid] = false;
	task->state = TASK_UNUSED;
}
