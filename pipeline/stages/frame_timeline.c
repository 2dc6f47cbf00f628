/* FrameTimelineEvent: SurfaceFlinger's account of when frames were due and when they came. */
#include "pipeline/stages/stages.h"
#include "proto/gpu.pb-c.h"

static struct timeline_fact *add_fact(struct packet *packet, enum timeline_type type,
                                      int64_t cookie)
{
	struct timeline_fact *fact =
		LANE_ADD(packet_lane(packet, FACT_TIMELINE), timeline_fact, packet->ts);
	*fact = (struct timeline_fact){ .ts = fact->ts,
		                        .ordinal = fact->ordinal,
		                        .pid = NULL_INT,
		                        .type = type,
		                        .cookie = cookie,
		                        .surface_token = NULL_INT,
		                        .is_buffer = NULL_INT };
	return fact;
}

/* Display and surface frames number these fields differently. */
#define COPY_OUTCOME(fact, frame)                                           \
	do {                                                                \
		(fact)->pid = (frame)->pid;                                 \
		(fact)->present_type = (frame)->present_type;               \
		(fact)->on_time_finish = (frame)->on_time_finish != 0;      \
		(fact)->gpu_composition = (frame)->gpu_composition != 0;    \
		(fact)->jank_type = (frame)->jank_type;                     \
		(fact)->jank_severity = OPTIONAL_INT(frame, jank_severity); \
		(fact)->prediction_type = (frame)->prediction_type;         \
		(fact)->jank_score = (frame)->jank_score;                   \
	} while (0)

static bool read_display_frame(struct packet *packet, enum timeline_type type,
                               const Pb__FrameTimeline__DisplayFrame *frame)
{
	if (!frame->has_cookie || !frame->has_token || !frame->has_pid)
		return false;
	struct timeline_fact *fact = add_fact(packet, type, frame->cookie);
	fact->display_token = frame->token;
	COPY_OUTCOME(fact, frame);
	return true;
}

static bool read_surface_frame(struct packet *packet, enum timeline_type type,
                               const Pb__FrameTimeline__SurfaceFrame *frame)
{
	if (!frame->has_cookie || !frame->has_token || !frame->has_display_token || !frame->has_pid)
		return false;
	struct timeline_fact *fact = add_fact(packet, type, frame->cookie);
	fact->surface_token = frame->token;
	fact->display_token = frame->display_token;
	fact->layer = OPTIONAL_TEXT(&packet_lane(packet, FACT_TIMELINE)->pool, frame, layer);
	fact->is_buffer = OPTIONAL_INT(frame, is_buffer);
	COPY_OUTCOME(fact, frame);
	return true;
}

static bool read_variant(struct packet *packet, const Pb__FrameTimeline *event)
{
	if (event->expected_display)
		return read_display_frame(packet, TIMELINE_EXPECTED, event->expected_display);
	if (event->actual_display)
		return read_display_frame(packet, TIMELINE_ACTUAL, event->actual_display);
	if (event->expected_surface)
		return read_surface_frame(packet, TIMELINE_EXPECTED, event->expected_surface);
	if (event->actual_surface)
		return read_surface_frame(packet, TIMELINE_ACTUAL, event->actual_surface);
	return event->end && event->end->has_cookie &&
	       add_fact(packet, TIMELINE_END, event->end->cookie);
}

static void read_frame_timeline(struct packet *packet, const void *message)
{
	if (!is_real_time(packet->ts) || !read_variant(packet, message))
		packet_loss(packet, STAT_frame_timeline_event_parser_errors);
}

const struct stage frame_timeline_stage = { .schema = &pb__frame_timeline__descriptor,
	                                    .read = read_frame_timeline };
