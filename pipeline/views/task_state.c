#include "pipeline/views/task_state.h"

#include "pipeline/model/sheets.h"

struct kernel_states {
	const char *letters; /* of bit 0 and up */
	int64_t preempted;
	int64_t invalid;
};

static struct kernel_states states_of(int64_t kernel_version)
{
	if (kernel_version >= KERNEL_VERSION(4, 14))
		return (struct kernel_states){ "SDTtXZPI", 0x100, ~(int64_t)0x1ff };
	int64_t preempted = kernel_version >= KERNEL_VERSION(4, 8) ? 0x1000 : 0x800;
	return (struct kernel_states){ "SDTtXZxKWPN", preempted, 0 };
}

bool task_state_spell(int64_t state, int64_t kernel_version, char letters[TASK_STATE_SIZE])
{
	struct kernel_states kernel = states_of(kernel_version);
	if (state & kernel.invalid)
		return false;
	memset(letters, 0, TASK_STATE_SIZE);
	size_t count = 0;
	for (const char *letter = "SDTtXZPxKWNI"; *letter && count < TASK_STATE_SIZE - 1;
	     letter++) {
		const char *bit = strchr(kernel.letters, *letter);
		if (bit && state >> (bit - kernel.letters) & 1)
			letters[count++] = *letter;
	}
	/* Before it had a bit of its own, idle was an uninterruptible sleep that adds no load. */
	if (strcmp(letters, "DN") == 0)
		memcpy(letters, "I", sizeof("I"));
	if (count == 0)
		memcpy(letters, "R+", state & kernel.preempted ? 2 : 1);
	return true;
}
