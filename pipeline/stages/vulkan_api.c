/* VulkanApiEvent: calls of vkQueueSubmit, and the names that programs give their objects. */
#include <stdio.h>

#include "pipeline/base/args.h"
#include "pipeline/stages/stages.h"
#include "proto/gpu.pb-c.h"

static void read_object_name(struct packet *packet, const Pb__VulkanApi__ObjectName *object)
{
	struct lane *lane = packet_lane(packet, FACT_OBJECT_NAME);
	struct object_name_fact *fact = LANE_ADD(lane, object_name_fact, packet->ts);
	fact->pid = packet_pid(packet, object->pid);
	fact->type = object->type;
	fact->handle = (int64_t)object->handle;
	fact->name = pool_add(&lane->pool, field_bytes(object->name));
}

static void read_submit(struct packet *packet, const Pb__VulkanApi__Submit *submit)
{
	struct buffer *args = packet_scratch(packet);
	args_put_int(args, BYTES("pid"), submit->pid);
	args_put_int(args, BYTES("tid"), submit->tid);
	for (size_t i = 0; i < submit->n_command_buffers; i++) {
		char key[48];
		int length = snprintf(key, sizeof(key), "command_buffers[%zu]", i);
		args_put_uint(args, bytes_of(key, (size_t)length), submit->command_buffers[i]);
	}
	struct lane *lane = packet_lane(packet, FACT_SUBMIT);
	struct submit_fact *fact = LANE_ADD(lane, submit_fact, packet->ts);
	fact->pid = packet_pid(packet, submit->pid);
	fact->dur = (int64_t)submit->duration;
	fact->submission_id = submit->submission_id;
	fact->queue = OPTIONAL_INT(submit, queue);
	fact->command_buffer =
		submit->n_command_buffers ? (int64_t)submit->command_buffers[0] : NULL_INT;
	fact->args = pool_add_args(&lane->pool, args);
}

static void read_vulkan_api(struct packet *packet, const void *message)
{
	const Pb__VulkanApi *event = message;
	if (event->object_name)
		read_object_name(packet, event->object_name);
	if (event->submit)
		read_submit(packet, event->submit);
}

const struct stage vulkan_api_stage = { .schema = &pb__vulkan_api__descriptor,
	                                .read = read_vulkan_api };
