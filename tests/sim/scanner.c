#include "tests/sim/scanner.h"

static bool is_news(const struct task *task)
{
	return task->has_run && !task->described && task->state != TASK_UNUSED &&
	       task->state != TASK_DEAD;
}

static void describe(struct wire *wire, struct task *task, bool with_name)
{
	task->described = true;
	if (task->leader == task) {
		size_t process = wire_begin(wire, TREE_PROCESSES);
		wire_varint(wire, TREE_PROCESS_PID, task->tid);
		wire_varint(wire, TREE_PROCESS_PPID, task->ppid);
		wire_string(wire, TREE_PROCESS_CMDLINE, task->cmdline ? task->cmdline : task->comm);
		wire_varint(wire, TREE_PROCESS_UID, task->uid);
		wire_end(wire, process);
		if (!with_name)
			return;
	}
	size_t thread = wire_begin(wire, TREE_THREADS);
	wire_varint(wire, TREE_THREAD_TID, task->tid);
	if (with_name)
		wire_string(wire, TREE_THREAD_NAME, task->comm);
	wire_varint(wire, TREE_THREAD_TGID, task->leader->tid);
	wire_end(wire, thread);
}

void scanner_init(struct scanner *scanner, struct recorder *recorder, struct tasks *tasks,
                  struct random random)
{
	*scanner = (struct scanner){ sequence_of_producer(recorder, DATA_PROCESS_STATS,
		                                          TRACED_PROBES_PID, TRACED_UID),
		                     tasks, random };
	sequence_take_clear(&scanner->sequence);

	struct wire *wire = packet_begin(&scanner->sequence, recorder->now);
	wire_varint(wire, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
	size_t tree = wire_begin(wire, PACKET_PROCESS_TREE);
	for (uint32_t i = 0; i < tasks->lasting_count; i++)
		describe(wire, &tasks->all[i], true);
	wire_end(wire, tree);
	packet_end(&scanner->sequence);
}

int64_t scanner_step(struct scanner *scanner)
{
	struct task *task = scanner->tasks->all, *end = task + scanner->tasks->count;
	int64_t now = scanner->sequence.recorder->now;
	bool cleared = sequence_take_clear(&scanner->sequence);

	for (struct task *known = task; cleared && known < end; known++)
		known->described = known->has_run = false;
	while (task < end && !is_news(task))
		task++;
	if (cleared || task < end) {
		struct wire *wire = packet_begin(&scanner->sequence, now);
		if (cleared)
			wire_varint(wire, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
		size_t tree = wire_begin(wire, PACKET_PROCESS_TREE);
		for (; task < end; task++)
			if (is_news(task))
				describe(wire, task, false);
		wire_end(wire, tree);
		packet_end(&scanner->sequence);
	}
	return now + random_around(&scanner->random, 100 * MS, 0.05F);
}
