/* VulkanMemoryEvent: an allocation, a bind or their release. */
#include "pipeline/base/args.h"
#include "pipeline/stages/stages.h"
#include "proto/gpu.pb-c.h"

static void put_annotation(struct packet *packet, const Pb__VulkanMemory__Annotation *note,
                           struct buffer *args)
{
	struct bytes key =
		text_bytes(packet_interned(packet, NAMES_VULKAN_KEY, note->key_iid)->parts[0]);
	if (note->has_int_value)
		args_put_int(args, key, note->int_value);
	else if (note->has_real_value)
		args_put_real(args, key, note->real_value);
	else if (note->has_string_iid)
		args_put_text(
			args, key,
			packet_interned(packet, NAMES_VULKAN_KEY, note->string_iid)->parts[0]);
}

static void read_vulkan_memory(struct packet *packet, const void *message)
{
	const Pb__VulkanMemory *event = message;
	/* Objects that predate the recording are replayed with the times at which they were made.
	 */
	int64_t ts = event->boottime;
	if (event->has_boottime && packet_convert(packet, CLOCK_ID_BOOTTIME, &ts))
		packet->ts = MAX(ts, 0);

	struct buffer *args = packet_scratch(packet);
	for (size_t i = 0; i < event->n_annotations && packet_has_room_for_args(packet, args); i++)
		put_annotation(packet, event->annotations[i], args);
	const struct text *function =
		event->has_caller_iid
			? packet_interned(packet, NAMES_FUNCTION, event->caller_iid)->parts[0]
			: NULL;

	struct lane *lane = packet_lane(packet, FACT_VULKAN_MEMORY);
	struct vulkan_memory_fact *fact = LANE_ADD(lane, vulkan_memory_fact, packet->ts);
	fact->pid = event->pid;
	fact->source = event->source;
	fact->operation = event->operation;
	fact->device = OPTIONAL_INT(event, device);
	fact->object_handle = OPTIONAL_INT(event, object_handle);
	fact->device_memory = OPTIONAL_INT(event, device_memory);
	fact->memory_type = OPTIONAL_INT(event, memory_type);
	fact->heap = OPTIONAL_INT(event, heap);
	fact->memory_address = OPTIONAL_INT(event, address);
	fact->memory_size = OPTIONAL_INT(event, size);
	fact->scope = OPTIONAL_INT(event, scope);
	fact->function = pool_add_text(&lane->pool, function);
	fact->args = pool_add_args(&lane->pool, args);
}

const struct stage vulkan_memory_stage = { .schema = &pb__vulkan_memory__descriptor,
	                                   .read = read_vulkan_memory };
