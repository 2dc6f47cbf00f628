/* One process's Vulkan allocations, as a memory-tracking layer reports them: a free has no size,
 * and device memory is freed under another handle than it was created with. */
#pragma once

#include "tests/sim/gpu.h"

enum { ALLOCATION_SLOTS = 192 };

struct allocation {
	int64_t size;    /* 0 in a free slot */
	uint64_t handle; /* the address, for driver memory */
	uint64_t memory_hash;
	uint64_t object_hash; /* of the buffer or image bound to it */
};

struct vulkan_memory {
	struct sequence sequence;
	struct gpu *gpu;
	struct random random;
	uint64_t device;
	bool leaks;
	int64_t total;
	struct allocation slots[ALLOCATION_SLOTS];
};

void vulkan_memory_init(struct vulkan_memory *memory, struct gpu *gpu, const struct task *process,
                        struct random random, bool leaks);
/* Returns when to call it again. */
int64_t vulkan_memory_step(struct vulkan_memory *memory);
