#include "tests/sim/vulkan_memory.h"

enum source { SOURCE_DRIVER = 1, SOURCE_DEVICE_MEMORY = 3, SOURCE_BUFFER, SOURCE_IMAGE };
enum operation { OPERATION_CREATE = 1, OPERATION_DESTROY, OPERATION_BIND };
enum { SCOPE_COMMAND = 1, SCOPE_CACHE = 3, VK_HANDLE_KEY_IID = 1, PAGE = 4096 };

static const char *const callers[] = {
	"vkAllocateCommandBuffers", "vkAllocateDescriptorSets",  "vkCreateImageView",
	"vkCreateFramebuffer",      "vkCreateGraphicsPipelines",
};

struct event {
	struct wire *wire;
	size_t start;
};

static struct event event_begin(struct vulkan_memory *memory, enum source source,
                                enum operation operation)
{
	int64_t now = memory->sequence.recorder->now;
	/* The steps of one allocation follow each other closely, and end at the present. */
	if (source != SOURCE_DRIVER && operation != OPERATION_BIND) {
		bool is_first = (source == SOURCE_DEVICE_MEMORY) == (operation == OPERATION_CREATE);
		now -= random_between(&memory->random, 1, 9 * US) + (is_first ? 9 * US : 0);
	}
	struct wire *wire = packet_begin(&memory->sequence, now);
	wire_varint(wire, PACKET_SEQUENCE_FLAGS, NEEDS_STATE);
	struct event event = { wire, wire_begin(wire, PACKET_VULKAN_MEMORY) };
	wire_varint(wire, MEMORY_SOURCE, source);
	wire_varint(wire, MEMORY_OPERATION, operation);
	wire_varint(wire, MEMORY_TIMESTAMP, now);
	wire_varint(wire, MEMORY_PID, memory->sequence.pid);
	if (source != SOURCE_DRIVER)
		wire_fixed64(wire, MEMORY_DEVICE, memory->device);
	return event;
}

static void event_end(struct vulkan_memory *memory, struct event event)
{
	wire_end(event.wire, event.start);
	packet_end(&memory->sequence);
}

static void write_interned_data(struct vulkan_memory *memory)
{
	struct wire *wire = packet_begin(&memory->sequence, memory->sequence.recorder->now);
	wire_varint(wire, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
	size_t interned = wire_begin(wire, PACKET_INTERNED_DATA);
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		put_interned_string(wire, INTERNED_FUNCTION_NAMES, i + 1, callers[i]);
	put_interned_string(wire, INTERNED_VULKAN_MEMORY_KEYS, VK_HANDLE_KEY_IID, "vk_handle");
	wire_end(wire, interned);
	packet_end(&memory->sequence);
}

static void allocate_in_driver(struct vulkan_memory *memory, struct allocation *allocation)
{
	struct random *random = &memory->random;
	allocation->size = 8 * random_around(random, 60, 2.0F);
	allocation->handle = random_pointer(random);

	struct event event = event_begin(memory, SOURCE_DRIVER, OPERATION_CREATE);
	wire_fixed64(event.wire, MEMORY_ADDRESS, allocation->handle);
	wire_varint(event.wire, MEMORY_SIZE, allocation->size);
	wire_varint(event.wire, MEMORY_CALLER_IID, 1 + random_skewed(random, ARRAY_SIZE(callers)));
	wire_varint(event.wire, MEMORY_SCOPE, random_between(random, SCOPE_COMMAND, SCOPE_CACHE));
	event_end(memory, event);
}

static void free_in_driver(struct vulkan_memory *memory, const struct allocation *allocation)
{
	struct event event = event_begin(memory, SOURCE_DRIVER, OPERATION_DESTROY);
	wire_fixed64(event.wire, MEMORY_ADDRESS, allocation->handle);
	event_end(memory, event);
}

static void change_total(struct vulkan_memory *memory, int64_t change)
{
	memory->total += change;
	gpu_change_memory(memory->gpu, memory->sequence.pid, memory->total, change);
}

static void allocate_on_device(struct vulkan_memory *memory, struct allocation *allocation,
                               enum source object)
{
	struct random *random = &memory->random;
	uint32_t type = object == SOURCE_IMAGE ? 0 : (uint32_t)random_between(random, 1, 2);
	allocation->size = PAGE * random_around(random, object == SOURCE_IMAGE ? 48 : 6, 1.8F);
	allocation->handle = random_pointer(random);
	allocation->memory_hash = random_next(random);
	allocation->object_hash = random_next(random);

	struct event event = event_begin(memory, SOURCE_DEVICE_MEMORY, OPERATION_CREATE);
	wire_fixed64(event.wire, MEMORY_OBJECT_HANDLE, allocation->memory_hash);
	wire_varint(event.wire, MEMORY_SIZE, allocation->size);
	wire_varint(event.wire, MEMORY_TYPE, type);
	wire_varint(event.wire, MEMORY_HEAP, 0);
	size_t annotation = wire_begin(event.wire, MEMORY_ANNOTATIONS);
	wire_varint(event.wire, MEMORY_ANNOTATION_KEY_IID, VK_HANDLE_KEY_IID);
	wire_varint(event.wire, MEMORY_ANNOTATION_INT, allocation->handle);
	wire_end(event.wire, annotation);
	event_end(memory, event);

	event = event_begin(memory, object, OPERATION_CREATE);
	wire_fixed64(event.wire, MEMORY_OBJECT_HANDLE, allocation->object_hash);
	wire_varint(event.wire, MEMORY_SIZE, allocation->size);
	event_end(memory, event);

	event = event_begin(memory, object, OPERATION_BIND);
	wire_fixed64(event.wire, MEMORY_OBJECT_HANDLE, allocation->object_hash);
	wire_fixed64(event.wire, MEMORY_DEVICE_MEMORY, allocation->memory_hash);
	wire_fixed64(event.wire, MEMORY_ADDRESS, 0);
	wire_varint(event.wire, MEMORY_SIZE, allocation->size);
	wire_varint(event.wire, MEMORY_TYPE, type);
	event_end(memory, event);
	change_total(memory, allocation->size);
}

static void free_on_device(struct vulkan_memory *memory, const struct allocation *allocation,
                           enum source object)
{
	struct event event = event_begin(memory, object, OPERATION_DESTROY);
	wire_fixed64(event.wire, MEMORY_OBJECT_HANDLE, allocation->object_hash);
	event_end(memory, event);

	event = event_begin(memory, SOURCE_DEVICE_MEMORY, OPERATION_DESTROY);
	wire_fixed64(event.wire, MEMORY_OBJECT_HANDLE, allocation->handle);
	event_end(memory, event);
	change_total(memory, -allocation->size);
}

void vulkan_memory_init(struct vulkan_memory *memory, struct gpu *gpu, const struct task *process,
                        struct random random, bool leaks)
{
	*memory = (struct vulkan_memory){
		.sequence = sequence_of_producer(gpu->sequence.recorder, DATA_VULKAN_MEMORY,
		                                 process->tid, process->uid),
		.gpu = gpu,
		.random = random,
		.leaks = leaks,
	};
	memory->device = random_pointer(&memory->random);
	memory->total = PAGE * random_around(&memory->random, 20000, 0.7F);
	gpu_declare_memory(gpu, process->tid, memory->total);
}

int64_t vulkan_memory_step(struct vulkan_memory *memory)
{
	static const enum source sources[] = { SOURCE_DRIVER, SOURCE_BUFFER, SOURCE_DRIVER,
		                               SOURCE_IMAGE };
	if (sequence_take_clear(&memory->sequence))
		write_interned_data(memory);

	/* Low slots turn over quickly and high ones last. */
	uint32_t slot = random_skewed(&memory->random, ALLOCATION_SLOTS);
	struct allocation *allocation = &memory->slots[slot];
	enum source source = sources[slot % ARRAY_SIZE(sources)];

	if (allocation->size) {
		bool forgets = memory->leaks && source == SOURCE_IMAGE &&
		               random_one_in(&memory->random, 2);
		if (source == SOURCE_DRIVER)
			free_in_driver(memory, allocation);
		else if (!forgets)
			free_on_device(memory, allocation, source);
		allocation->size = 0;
	} else if (source == SOURCE_DRIVER) {
		allocate_in_driver(memory, allocation);
	} else {
		allocate_on_device(memory, allocation, source);
	}
	return memory->sequence.recorder->now + 20 * US +
	       random_around(&memory->random, 4 * MS, 2.2F);
}
