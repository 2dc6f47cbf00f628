#include "tests/sim/marks.h"

enum { MAX_DEPTH = 4 };

static const char *const sections[] = {
	"binder transaction",
	"traversal",
	"dequeueBuffer",
	"queueBuffer",
	"animation",
	"measure",
	"layout",
	"Record View#draw()",
	"flush commands",
	"syncFrameState",
	"prepareTree",
	"AIDL::java::IActivityManager::getTasks::server",
	"RV OnBindView",
	"inflate",
	"updateBlastSurfaceIfNeeded",
	"HIDL::IComposerClient::executeCommands::client",
};
static const char *const numbered_sections[] = {
	"Choreographer#doFrame",
	"DrawFrames",
	"waiting for GPU completion",
	"Lock contention on a monitor lock, owner tid:",
};
static const char *const counters[] = { "Heap size (KB)", "aq:pending", "BufferTX", "nRdy" };

void marks_write(struct ftrace_cpu *cpu, struct random *random)
{
	struct task *task = cpu->current;
	int32_t pid = task->leader->tid;
	uint32_t choice = random_below(random, 100);
	char text[96];

	if (choice < 12) {
		const char *counter = RANDOM_PICK(random, counters);
		format_text(text, sizeof(text), "C|%d|%s|%u\n", pid, counter,
		            random_skewed(random, 40000));
	} else if (task->open_marks == MAX_DEPTH || (task->open_marks && choice < 65)) {
		task->open_marks--;
		format_text(text, sizeof(text), "E|%d\n", pid);
	} else if (choice % 4 == 0) {
		task->open_marks++;
		uint32_t number = (uint32_t)(cpu->recorder->now / (4 * MS) % 10000000);
		format_text(text, sizeof(text), "B|%d|%s %u\n", pid,
		            RANDOM_PICK(random, numbered_sections), number);
	} else {
		task->open_marks++;
		format_text(text, sizeof(text), "B|%d|%s\n", pid,
		            RANDOM_PICK_SKEWED(random, sections));
	}
	ftrace_print(cpu, text);
}
