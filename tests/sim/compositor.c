#include "tests/sim/compositor.h"

enum {
	PRESENT_ON_TIME = 1,
	PRESENT_LATE = 2,
	JANK_NONE = 1,
	JANK_APP_DEADLINE = 64,
	PREDICTION_VALID = 1
};
enum buffer_event { DEQUEUE = 1, QUEUE = 2, ACQUIRE_FENCE = 4, LATCH = 5, PRESENT_FENCE = 8 };
enum { BUFFERS_PER_LAYER = 3 };

struct slice {
	struct wire *wire;
	size_t event, start;
};

void compositor_init(struct compositor *compositor, struct recorder *recorder,
                     const struct task *process)
{
	compositor->timeline =
		sequence_of_producer(recorder, DATA_FRAME_TIMELINE, process->tid, process->uid);
	compositor->buffers =
		sequence_of_producer(recorder, DATA_BUFFER_EVENTS, process->tid, process->uid);
}

static struct slice timeline_begin(struct compositor *compositor, uint32_t variant, int64_t time)
{
	struct slice slice = { .wire = packet_begin(&compositor->timeline, time) };
	wire_varint(slice.wire, PACKET_CLOCK_ID, TRACE_CLOCK_BOOTTIME);
	slice.event = wire_begin(slice.wire, PACKET_FRAME_TIMELINE);
	slice.start = wire_begin(slice.wire, variant);
	wire_varint(slice.wire, TIMELINE_COOKIE, compositor->last_cookie);
	return slice;
}

static void timeline_end(struct compositor *compositor, struct slice slice)
{
	wire_end(slice.wire, slice.start);
	wire_end(slice.wire, slice.event);
	packet_end(&compositor->timeline);
}

static struct slice slice_begin(struct compositor *compositor, uint32_t variant, int64_t token,
                                int64_t start)
{
	compositor->last_cookie++;
	struct slice slice = timeline_begin(compositor, variant, start);
	wire_varint(slice.wire, TIMELINE_TOKEN, token);
	return slice;
}

static void slice_end(struct compositor *compositor, struct slice slice, int64_t end)
{
	timeline_end(compositor, slice);
	timeline_end(compositor, timeline_begin(compositor, TIMELINE_END, end));
}

static void put_outcome(struct wire *wire, uint32_t first_field, bool late)
{
	wire_varint(wire, first_field + OUTCOME_PRESENT_TYPE,
	            late ? PRESENT_LATE : PRESENT_ON_TIME);
	wire_varint(wire, first_field + OUTCOME_ON_TIME, !late);
	wire_varint(wire, first_field + OUTCOME_GPU_COMPOSITION, false);
	wire_varint(wire, first_field + OUTCOME_JANK_TYPE, late ? JANK_APP_DEADLINE : JANK_NONE);
	wire_varint(wire, first_field + OUTCOME_PREDICTION_TYPE, PREDICTION_VALID);
}

void compositor_write_display_frame(struct compositor *compositor, int64_t token, int64_t vsync,
                                    int64_t latched)
{
	int64_t now = compositor->timeline.recorder->now;
	struct slice slice = slice_begin(compositor, TIMELINE_EXPECTED_DISPLAY, token, vsync);
	wire_varint(slice.wire, DISPLAY_FRAME_PID, compositor->timeline.pid);
	slice_end(compositor, slice, vsync + VSYNC_PERIOD - MS);

	slice = slice_begin(compositor, TIMELINE_ACTUAL_DISPLAY, token, latched);
	wire_varint(slice.wire, DISPLAY_FRAME_PID, compositor->timeline.pid);
	put_outcome(slice.wire, DISPLAY_FRAME_OUTCOME, false);
	slice_end(compositor, slice, now);
}

static void put_surface(struct wire *wire, const struct layer *layer, int64_t display_token)
{
	wire_varint(wire, SURFACE_FRAME_DISPLAY_TOKEN, display_token);
	wire_varint(wire, SURFACE_FRAME_PID, layer->pid);
	wire_string(wire, SURFACE_FRAME_LAYER, layer->name);
}

static void write_buffer_event(struct compositor *compositor, const struct layer *layer,
                               const struct frame *frame, enum buffer_event type, int64_t time)
{
	struct wire *wire =
		packet_begin(&compositor->buffers, time - compositor->buffers.recorder->suspended);
	wire_varint(wire, PACKET_CLOCK_ID, TRACE_CLOCK_MONOTONIC);
	size_t event = wire_begin(wire, PACKET_GRAPHICS_FRAME);
	size_t buffer = wire_begin(wire, BUFFER_EVENT);
	/* A buffer gets its frame number when it is queued. */
	if (type != DEQUEUE)
		wire_varint(wire, BUFFER_FRAME_NUMBER, frame->number);
	wire_varint(wire, BUFFER_TYPE, type);
	wire_string(wire, BUFFER_LAYER, layer->name);
	wire_varint(wire, BUFFER_ID, layer->first_buffer_id + frame->number % BUFFERS_PER_LAYER);
	wire_end(wire, buffer);
	wire_end(wire, event);
	packet_end(&compositor->buffers);
}

void compositor_write_surface_frame(struct compositor *compositor, const struct layer *layer,
                                    const struct frame *frame, int64_t display_token)
{
	struct slice slice =
		slice_begin(compositor, TIMELINE_EXPECTED_SURFACE, frame->token, frame->vsync);
	put_surface(slice.wire, layer, display_token);
	slice_end(compositor, slice, frame->vsync + VSYNC_PERIOD - MS);

	slice = slice_begin(compositor, TIMELINE_ACTUAL_SURFACE, frame->token, frame->started);
	put_surface(slice.wire, layer, display_token);
	put_outcome(slice.wire, SURFACE_FRAME_OUTCOME,
	            frame->latched - frame->vsync > VSYNC_PERIOD * 3 / 2);
	wire_varint(slice.wire, SURFACE_FRAME_IS_BUFFER, true);
	slice_end(compositor, slice, frame->gpu_end);

	write_buffer_event(compositor, layer, frame, DEQUEUE, frame->started);
	write_buffer_event(compositor, layer, frame, QUEUE, frame->queued);
	write_buffer_event(compositor, layer, frame, ACQUIRE_FENCE, frame->gpu_end);
	write_buffer_event(compositor, layer, frame, LATCH, frame->latched);
	write_buffer_event(compositor, layer, frame, PRESENT_FENCE,
	                   compositor->buffers.recorder->now);
}
