/* GraphicsFrameEvent: a step in the life of one of a layer's buffers. */
#include "pipeline/stages/stages.h"
#include "proto/gpu.pb-c.h"

static void read_graphics_frame(struct packet *packet, const void *message)
{
	const Pb__GraphicsFrame__BufferEvent *event = ((const Pb__GraphicsFrame *)message)->event;
	if (!event)
		return;
	if (!event->has_buffer) {
		packet_loss(packet, STAT_graphics_frame_event_parser_errors);
		return;
	}
	struct lane *lane = packet_lane(packet, FACT_BUFFER_EVENT);
	struct buffer_event_fact *fact = LANE_ADD(lane, buffer_event_fact, packet->ts);
	fact->type = OPTIONAL_INT(event, type);
	fact->buffer = event->buffer;
	fact->layer = OPTIONAL_TEXT(&lane->pool, event, layer);
	fact->frame = event->frame;
	fact->dur = (int64_t)event->duration;
}

const struct stage graphics_frame_stage = { .schema = &pb__graphics_frame__descriptor,
	                                    .read = read_graphics_frame };
