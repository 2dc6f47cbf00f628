#include "tests/sim/scheduler.h"

#include "tests/sim/clusters.h"
#include "tests/sim/marks.h"

static void queue_push(struct task_queue *queue, struct task *task)
{
	task->next_in_queue = NULL;
	if (queue->first)
		queue->last->next_in_queue = task;
	else
		queue->first = task;
	queue->last = task;
}

static struct task *queue_pop(struct task_queue *queue)
{
	struct task *task = queue->first;
	if (task)
		queue->first = task->next_in_queue;
	return task;
}

static int64_t now(const struct scheduler *scheduler)
{
	return scheduler->recorder->now;
}

static void set_state(struct scheduler *scheduler, struct task *task, enum task_state state)
{
	task->state = state;
	task->state_since = now(scheduler);
}

/* Events on different CPUs may share a nanosecond, but never two about one thread: their order
 * would be a matter of opinion, and no two readers of the trace would have to agree. */
static bool is_settled(const struct scheduler *scheduler, const struct task *task)
{
	return task && task->state_since < now(scheduler);
}

static bool is_idle(const struct cpu *cpu)
{
	return cpu->trace.current == &cpu->idle_task;
}

static void act_after(struct scheduler *scheduler, struct cpu *cpu, int64_t typical, float octaves)
{
	int64_t due = now(scheduler) + random_around(&scheduler->random, typical, octaves);
	/* Real clocks tick coarsely enough for CPUs to tie now and then. */
	int64_t neighbour = cpu->trace.id ? scheduler->cpu_due[cpu->trace.id - 1] : NEVER;
	if (neighbour > due && neighbour - due < 300)
		due = neighbour;
	scheduler->cpu_due[cpu->trace.id] = due;
}

static void act_within(struct scheduler *scheduler, struct cpu *cpu, int64_t typical)
{
	int64_t planned = scheduler->cpu_due[cpu->trace.id];
	act_after(scheduler, cpu, typical, 0.9F);
	scheduler->cpu_due[cpu->trace.id] = MIN(planned, scheduler->cpu_due[cpu->trace.id]);
}

/* Prefers an idle CPU: the task's last one, else a little one. */
static struct cpu *choose_cpu(struct scheduler *scheduler, const struct task *task)
{
	struct cpu *cpu = &scheduler->cpus[task->cpu];
	if (random_percent(&scheduler->random, is_idle(cpu) ? 75 : 40))
		return cpu;
	for (int attempt = 0; attempt < 2; attempt++) {
		cpu = &scheduler->cpus[random_skewed(&scheduler->random, scheduler->cpu_count)];
		if (is_idle(cpu))
			break;
	}
	return cpu;
}

static void make_runnable(struct scheduler *scheduler, struct task *task, struct cpu *cpu)
{
	set_state(scheduler, task, TASK_RUNNABLE);
	task->cpu = cpu->trace.id;
	queue_push(&cpu->runnable, task);
	if (is_idle(cpu)) {
		act_within(scheduler, cpu, cpu->powered_down ? 45 * US : 9 * US);
	} else if (task->prio < cpu->trace.current->prio ||
	           random_percent(&scheduler->random, 40)) {
		cpu->must_yield = true;
		act_within(scheduler, cpu, 12 * US);
	}
}

static void wake(struct scheduler *scheduler, struct cpu *cpu, struct task *task, uint32_t flags)
{
	if (!is_settled(scheduler, task))
		return;
	if (task->state == TASK_BLOCKED)
		cpu->just_unblocked = task;
	else if (task->state != TASK_ASLEEP)
		return;
	if (cpu->must_yield)
		flags |= FLAG_NEED_RESCHED;
	/* A waker often pulls the thread to its own CPU. */
	bool pulls = random_percent(&scheduler->random, 35);
	make_runnable(scheduler, task, pulls ? cpu : choose_cpu(scheduler, task));
	ftrace_waking(&cpu->trace, task, flags | FLAG_IRQS_OFF);
}

/* Blocked threads are woken only through their queue, so that each is woken once. */
static struct task *choose_sleeper(struct scheduler *scheduler, struct task *wanted)
{
	if (is_settled(scheduler, scheduler->blocked.first) &&
	    random_percent(&scheduler->random, 35))
		return queue_pop(&scheduler->blocked);
	return wanted->state == TASK_ASLEEP ? wanted : NULL;
}

static void switch_to_next(struct scheduler *scheduler, struct cpu *cpu, enum prev_state state)
{
	struct task *next = &cpu->idle_task;
	if (is_settled(scheduler, cpu->runnable.first))
		next = queue_pop(&cpu->runnable);
	ftrace_switch(&cpu->trace, state, next);
	set_state(scheduler, next, TASK_RUNNING);
	next->has_run = true;
	cpu->trace.current = next;
	cpu->must_yield = cpu->exiting = false;
}

static void preempt(struct scheduler *scheduler, struct cpu *cpu)
{
	struct task *task = cpu->trace.current;
	switch_to_next(scheduler, cpu,
	               random_percent(&scheduler->random, 85) ? PREV_PREEMPTED : PREV_RUNNABLE);
	struct cpu *target = choose_cpu(scheduler, task);
	make_runnable(scheduler, task, is_idle(target) ? target : cpu);
	cpu->must_yield = false;
}

static void finish_run(struct scheduler *scheduler, struct cpu *cpu)
{
	struct task *task = cpu->trace.current;
	if (task->runs_left == 1) {
		ftrace_exit(&cpu->trace);
		cpu->exiting = true;
		return;
	}
	if (task->runs_left)
		task->runs_left--;

	/* Short-lived threads wait in the blocked queue, which sees to it that they get to their
	 * end. */
	if (random_percent(&scheduler->random, task->runs_left ? 85 : task->block_percent)) {
		set_state(scheduler, task, TASK_BLOCKED);
		queue_push(&scheduler->blocked, task);
		switch_to_next(scheduler, cpu, PREV_UNINTERRUPTIBLE);
	} else {
		set_state(scheduler, task, TASK_ASLEEP);
		switch_to_next(scheduler, cpu, task->is_kernel ? PREV_IDLE_WORKER : PREV_SLEEPING);
	}
}

static void finish_exit(struct scheduler *scheduler, struct cpu *cpu)
{
	struct task *task = cpu->trace.current;
	set_state(scheduler, task, TASK_DEAD);
	queue_push(&scheduler->dead, task);
	switch_to_next(scheduler, cpu, task->leader == task ? PREV_ZOMBIE : PREV_DEAD);
}

static void fork_or_reap(struct scheduler *scheduler, struct cpu *cpu)
{
	if (is_settled(scheduler, scheduler->dead.first)) {
		struct task *task = queue_pop(&scheduler->dead);
		ftrace_free(&cpu->trace, task);
		tasks_release(scheduler->tasks, task);
		return;
	}
	struct task *child = tasks_fork(scheduler->tasks, cpu->trace.current);
	if (child) {
		ftrace_newtask(&cpu->trace, child);
		make_runnable(scheduler, child, choose_cpu(scheduler, cpu->trace.current));
	}
}

static void take_own_name(struct scheduler *scheduler, struct cpu *cpu)
{
	char old_comm[COMM_SIZE];
	memcpy(old_comm, cpu->trace.current->comm, COMM_SIZE);
	tasks_rename(scheduler->tasks, cpu->trace.current);
	ftrace_rename(&cpu->trace, old_comm);
}

/* The governor moves a whole cluster at once. */
static void change_frequency(struct scheduler *scheduler, struct cpu *cpu)
{
	const struct cluster *cluster = cluster_of(cpu->trace.id, scheduler->cpu_count);
	uint32_t jump = 1 + random_skewed(&scheduler->random, FREQUENCY_STEPS - 1);
	uint32_t step = (cpu->frequency_step + jump) % FREQUENCY_STEPS;
	for (uint32_t id = 0; id < scheduler->cpu_count; id++) {
		if (cluster_of(id, scheduler->cpu_count) != cluster)
			continue;
		scheduler->cpus[id].frequency_step = step;
		ftrace_cpu_frequency(&cpu->trace, id, cluster_khz(cluster, step));
	}
}

static void work(struct scheduler *scheduler, struct cpu *cpu)
{
	struct random *random = &scheduler->random;
	struct task *task = cpu->trace.current;
	uint32_t per_mille = random_below(random, 1000);

	if (task->mark_percent &&
	    random_percent(random, task->mark_percent + 10 * task->open_marks)) {
		marks_write(&cpu->trace, random);
	} else if (per_mille < 3) {
		fork_or_reap(scheduler, cpu);
	} else if (per_mille < 9) {
		change_frequency(scheduler, cpu);
	} else if (per_mille < 11 && cpu->runnable.first) {
		/* Waking a thread that is already awake changes nothing, but is recorded. */
		if (is_settled(scheduler, cpu->runnable.first))
			ftrace_waking(&cpu->trace, cpu->runnable.first, FLAG_IRQS_OFF);
	} else if (per_mille < 500) {
		struct task *wanted = per_mille < 380 ? RANDOM_PICK_SKEWED(random, task->partners)
		                                      : tasks_pick(scheduler->tasks);
		wake(scheduler, cpu, choose_sleeper(scheduler, wanted), 0);
	} else {
		finish_run(scheduler, cpu);
	}
}

static void handle_interrupt(struct scheduler *scheduler, struct cpu *cpu)
{
	struct task *task = choose_sleeper(scheduler, cpu->interrupt_for);
	cpu->interrupt_for = NULL;
	wake(scheduler, cpu, task,
	     random_percent(&scheduler->random, 80) ? FLAG_HARD_IRQ : FLAG_SOFT_IRQ);
}

static void report_blocked_reason(struct scheduler *scheduler, struct cpu *cpu)
{
	struct task *task = cpu->just_unblocked;
	cpu->just_unblocked = NULL;
	/* Each thread has its own favourite places to block. */
	uint32_t symbol =
		random_skewed(&scheduler->random, task->tid % 2 ? 4 : KERNEL_SYMBOL_COUNT);
	if (task->state == TASK_RUNNABLE)
		ftrace_blocked_reason(&cpu->trace, task, symbol);
}

static void plan_next_action(struct scheduler *scheduler, struct cpu *cpu)
{
	if (cpu->just_unblocked)
		act_after(scheduler, cpu, 1500, 0.6F);
	else if (cpu->interrupt_for || cpu->must_yield || is_idle(cpu))
		act_after(scheduler, cpu, 9 * US, 0.8F);
	else
		act_after(scheduler, cpu, cpu->trace.current->typical_run / 2, 1.9F);
}

/* Does the most urgent thing that the CPU has to do. */
static void act(struct scheduler *scheduler, struct cpu *cpu)
{
	bool has_runnable = is_settled(scheduler, cpu->runnable.first);

	if (cpu->powered_down) {
		cpu->powered_down = false;
		ftrace_cpu_idle(&cpu->trace, CPU_IDLE_EXIT);
	} else if (cpu->just_unblocked) {
		report_blocked_reason(scheduler, cpu);
	} else if (cpu->interrupt_for) {
		handle_interrupt(scheduler, cpu);
	} else if (is_idle(cpu)) {
		if (has_runnable) {
			switch_to_next(scheduler, cpu, PREV_RUNNABLE);
		} else if (!cpu->runnable.first) {
			cpu->powered_down = true;
			ftrace_cpu_idle(&cpu->trace, random_one_in(&scheduler->random, 4));
			scheduler->cpu_due[cpu->trace.id] = NEVER;
			return;
		}
	} else if (cpu->exiting) {
		finish_exit(scheduler, cpu);
	} else if (cpu->must_yield && has_runnable) {
		preempt(scheduler, cpu);
	} else if (cpu->trace.current->needs_name) {
		take_own_name(scheduler, cpu);
	} else {
		work(scheduler, cpu);
	}
	plan_next_action(scheduler, cpu);
}

void scheduler_interrupt(struct scheduler *scheduler, struct task *task)
{
	struct cpu *cpu = &scheduler->cpus[task->cpu];
	if (scheduler->interrupt_due == NEVER || cpu->interrupt_for)
		return;
	cpu->interrupt_for = task;
	act_within(scheduler, cpu, 5 * US);
}

static void raise_random_interrupt(struct scheduler *scheduler)
{
	struct random *random = &scheduler->random;
	if (now(scheduler) >= scheduler->phase_end) {
		scheduler->phase_end = now(scheduler) + random_around(random, 150 * MS, 1.5F);
		scheduler->interrupt_gap =
			random_around(random, scheduler->usual_interrupt_gap, 1.0F);
	}
	scheduler_interrupt(scheduler, tasks_pick(scheduler->tasks));
	scheduler->interrupt_due =
		now(scheduler) + random_around(random, scheduler->interrupt_gap, 1.7F);
}

void scheduler_run_until(struct scheduler *scheduler, int64_t time)
{
	for (;;) {
		uint32_t first = 0;
		int64_t due = NEVER;
		for (uint32_t id = 0; id < scheduler->cpu_count; id++) {
			first = scheduler->cpu_due[id] < due ? id : first;
			due = MIN(due, scheduler->cpu_due[id]);
		}
		scheduler->recorder->now = MIN(MIN(due, scheduler->interrupt_due), time);
		if (now(scheduler) == time)
			return;
		if (now(scheduler) == due)
			act(scheduler, &scheduler->cpus[first]);
		else
			raise_random_interrupt(scheduler);
	}
}

struct ftrace_cpu *scheduler_any_cpu(struct scheduler *scheduler)
{
	return &scheduler->cpus[random_skewed(&scheduler->random, scheduler->cpu_count)].trace;
}

void scheduler_init(struct scheduler *scheduler, struct recorder *recorder, struct tasks *tasks,
                    struct random random, bool traced)
{
	scheduler->recorder = recorder;
	scheduler->tasks = tasks;
	scheduler->random = random;
	scheduler->cpu_count = recorder->cpu_count;
	scheduler->usual_interrupt_gap = 3600 * US / recorder->cpu_count;
	scheduler->interrupt_due = traced ? recorder->now + MS : NEVER;
	for (uint32_t id = 0; id < scheduler->cpu_count; id++) {
		struct cpu *cpu = &scheduler->cpus[id];
		cpu->trace = (struct ftrace_cpu){ .recorder = recorder,
			                          .id = id,
			                          .current = &cpu->idle_task };
		cpu->idle_task.prio = 120;
		format_text(cpu->idle_task.comm, COMM_SIZE, "swapper/%u", id);
		cpu->powered_down = true;
		scheduler->cpu_due[id] = NEVER;
	}
	for (uint32_t i = 0; i < tasks->lasting_count; i++)
		tasks->all[i].cpu = random_skewed(&scheduler->random, scheduler->cpu_count);
}
