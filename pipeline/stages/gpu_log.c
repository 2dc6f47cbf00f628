/* GpuLog: a message from the driver. */
#include "pipeline/base/args.h"
#include "pipeline/stages/stages.h"
#include "proto/gpu.pb-c.h"

static void read_log(struct packet *packet, const void *message)
{
	const Pb__GpuLog *log = message;
	struct buffer *args = packet_scratch(packet);
	if (log->has_tag)
		args_put_string(args, BYTES("tag"), field_bytes(log->tag));
	if (log->has_message)
		args_put_string(args, BYTES("message"), field_bytes(log->message));
	struct lane *lane = packet_lane(packet, FACT_GPU_LOG);
	struct gpu_log_fact *fact = LANE_ADD(lane, gpu_log_fact, packet->ts);
	fact->severity = log->severity;
	fact->args = pool_add_args(&lane->pool, args);
}

const struct stage gpu_log_stage = { .schema = &pb__gpu_log__descriptor, .read = read_log };
