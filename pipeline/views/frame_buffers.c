/* frame_slice: each event of a buffer, and the phases between them (app, GPU, SurfaceFlinger,
 * display). A phase whose end was missed stays open, and later ones do not nest under it. */
#include <inttypes.h>

#include "pipeline/views/frames.h"

enum buffer_event { DEQUEUE = 1, QUEUE = 2, ACQUIRE = 4, LATCH = 5, PRESENT = 8 };
enum buffer_phase { IDLE, DEQUEUED, QUEUED, LATCHED };
enum buffer_track { EVENTS_TRACK, APP_TRACK, GPU_TRACK, SF_TRACK, DISPLAY_TRACK };

/* Each time comes with the frame that it belongs to. Rows and frames are stored plus one, so that
 * a new entry has neither. An open phase began at the event that it is named after. */
/* clang-format off */
#define BUFFER_STATE_COLUMNS(X) \
	X(INT, key) \
	X(INT, phase) \
	X(INT, phase_row) /* the open APP or SF slice */ \
	X(INT, gpu_row) \
	X(INT, dequeue_ts) \
	X(INT, queue_ts) X(INT, queue_frame) \
	X(INT, acquire_ts) X(INT, acquire_frame) \
	X(INT, latch_ts) X(INT, latch_frame)
SHAPE(buffer_state, BUFFER_STATE_COLUMNS, 1);
/* clang-format on */

struct event {
	struct fold *fold;
	uint32_t lane;
	const struct buffer_event_fact *fact;
	int64_t layer_key;
	struct buffer_state *buffer;
};

static struct track *track_for(const struct event *event, enum buffer_track which)
{
	static const char *const prefixes[] = { "Buffer: ", "APP_", "GPU_", "SF_" };
	struct fold *fold = event->fold;
	const struct buffer_event_fact *fact = event->fact;
	int64_t key =
		HASH_OF(which == DISPLAY_TRACK ? event->layer_key : event->buffer->key, which);
	struct track *track = track_find(fold, key);
	if (track)
		return track;
	const struct text *name =
		which == DISPLAY_TRACK
			? pool_printf(&fold->pool, "Display_%.*s", TEXT_PRINTF(fact->layer))
			: pool_printf(&fold->pool, "%s%" PRId64 " %.*s", prefixes[which],
	                              fact->buffer, TEXT_PRINTF(fact->layer));
	struct track_row row =
		track_describe(lane_machine(event->lane), TEXT("graphics_frame_event"), name);
	return track_add(fold, key, &row);
}

const struct text *buffer_layer_name(const struct text *given)
{
	return given && given->size ? given : TEXT("no_layer_name");
}

static struct frame_slice_row *add_row(const struct event *event, const struct slice_row *slice)
{
	struct frame_slice_row *row = fold_add_slice(event->fold, TABLE_FRAME_SLICE, slice);
	if (row) {
		row->layer_name = event->fact->layer ? event->fact->layer : TEXT("no_layer_name");
		row->frame_number = event->fact->frame;
	}
	return row;
}

static void add_latencies(const struct event *event, struct frame_slice_row *row)
{
	const struct buffer_state *buffer = event->buffer;
	int64_t frame = event->fact->frame + 1;
	if (buffer->queue_frame == frame && buffer->acquire_frame == frame)
		row->queue_to_acquire_time = MAX(buffer->acquire_ts - buffer->queue_ts, 0);
	if (buffer->acquire_frame == frame && buffer->latch_frame == frame)
		row->acquire_to_latch_time = buffer->latch_ts - buffer->acquire_ts;
	if (buffer->latch_frame == frame)
		row->latch_to_present_time = event->fact->ts - buffer->latch_ts;
}

static void add_event_slice(const struct event *event)
{
	static const struct text names[] = {
		TEXT_LITERAL("unspecified_event"),
		TEXT_LITERAL("Dequeue"),
		TEXT_LITERAL("Queue"),
		TEXT_LITERAL("Post"),
		TEXT_LITERAL("AcquireFenceSignaled"),
		TEXT_LITERAL("Latch"),
		TEXT_LITERAL("HWCCompositionQueued"),
		TEXT_LITERAL("FallbackComposition"),
		TEXT_LITERAL("PresentFenceSignaled"),
		TEXT_LITERAL("ReleaseFenceSignaled"),
		TEXT_LITERAL("Modify"),
		TEXT_LITERAL("Detach"),
		TEXT_LITERAL("Attach"),
		TEXT_LITERAL("Cancel"),
	};
	const struct buffer_event_fact *fact = event->fact;
	struct slice_row slice;
	if (!track_place(event->fold, track_for(event, EVENTS_TRACK), event->lane, fact, fact->dur,
	                 &slice))
		return;
	slice.name = TEXT_AT(names, fact->type, NULL);
	if (!slice.name) {
		slice.name = TEXT("unknown_event");
		fold_count(event->fold, STAT_graphics_frame_event_parser_errors);
	}
	struct frame_slice_row *row = add_row(event, &slice);
	if (row && fact->type == PRESENT)
		add_latencies(event, row);
}

/* Returns the row's number. */
static int64_t open_phase(const struct event *event, const struct track *track)
{
	const struct buffer_event_fact *fact = event->fact;
	struct fold *fold = event->fold;
	int64_t number = fold_next_row(fold, TABLE_FRAME_SLICE);
	struct slice_row slice =
		open_slice(fold, track, fact_row_id(event->lane, fact, 1), fact->ts);
	struct frame_slice_row *row = add_row(event, &slice);
	if (row)
		row->name = pool_add_decimal(&fold->pool, fact->frame ? fact->frame : fact->ts);
	return number;
}

static void close_phase(const struct event *event, int64_t row, int64_t start)
{
	close_slice(event->fold, TABLE_FRAME_SLICE, row, start, event->fact->ts);
}

/* The app's phase learns its frame only when it ends; 0 marks one that never did. */
static void number_app_phase(const struct event *event, int64_t frame)
{
	struct fold *fold = event->fold;
	int64_t row = event->buffer->phase_row - 1;
	fold_amend(fold, TABLE_FRAME_SLICE, row, COLUMN_OF(frame_slice_row, frame_number),
	           INT_CELL(frame));
	if (fold_wants(fold, TABLE_FRAME_SLICE) || row < fold->first_rows[TABLE_FRAME_SLICE])
		fold_amend(fold, TABLE_FRAME_SLICE, row, COLUMN_OF(frame_slice_row, name),
		           TEXT_CELL(pool_add_decimal(&fold->pool, frame)));
}

/* SurfaceFlinger leaves the number out while it does not know it. */
static bool may_be_frame(const struct event *event, int64_t stored_frame)
{
	return event->fact->frame == 0 || stored_frame == 1 ||
	       stored_frame == event->fact->frame + 1;
}

static void dequeue(const struct event *event, struct buffer_state *buffer)
{
	if (buffer->phase == DEQUEUED)
		number_app_phase(event, 0);
	buffer->phase = DEQUEUED;
	buffer->phase_row = open_phase(event, track_for(event, APP_TRACK)) + 1;
	buffer->gpu_row = 0;
	buffer->dequeue_ts = event->fact->ts;
}

static void queue(const struct event *event, struct buffer_state *buffer)
{
	/* With a software renderer the fence has signalled already. */
	bool skips_gpu = buffer->phase == DEQUEUED && buffer->acquire_ts > buffer->dequeue_ts;
	if (buffer->phase == DEQUEUED) {
		close_phase(event, buffer->phase_row - 1, buffer->dequeue_ts);
		number_app_phase(event, event->fact->frame);
	}
	buffer->phase = skips_gpu ? IDLE : QUEUED;
	buffer->gpu_row = skips_gpu ? 0 : open_phase(event, track_for(event, GPU_TRACK)) + 1;
	buffer->queue_ts = event->fact->ts;
	buffer->queue_frame = event->fact->frame + 1;
}

static void acquire(const struct event *event, struct buffer_state *buffer)
{
	if (buffer->gpu_row && may_be_frame(event, buffer->queue_frame)) {
		close_phase(event, buffer->gpu_row - 1, buffer->queue_ts);
		note_gpu_phase(event->fold, lane_machine(event->lane), event->fact->layer,
		               event->fact->ts - buffer->queue_ts);
		buffer->gpu_row = 0;
		if (buffer->phase == QUEUED)
			buffer->phase = IDLE;
	}
	buffer->acquire_ts = event->fact->ts;
	buffer->acquire_frame = event->fact->frame + 1;
}

static void latch(const struct event *event, struct buffer_state *buffer)
{
	if (buffer->phase == DEQUEUED)
		number_app_phase(event, 0);
	buffer->phase = LATCHED;
	buffer->phase_row = open_phase(event, track_for(event, SF_TRACK)) + 1;
	buffer->latch_ts = event->fact->ts;
	buffer->latch_frame = event->fact->frame + 1;
}

static void present(const struct event *event, struct buffer_state *buffer)
{
	if (buffer->phase == LATCHED && may_be_frame(event, buffer->latch_frame)) {
		close_phase(event, buffer->phase_row - 1, buffer->latch_ts);
		buffer->phase = IDLE;
	}
	struct track *display = track_for(event, DISPLAY_TRACK);
	const struct buffer_event_fact *fact = event->fact;
	if (display->row != NO_ROW) {
		close_phase(event, display->row, display->top_ts);
		tally_frame(event->fold,
		            &(struct frame){ fact->ts, FROM_BUFFERS, lane_machine(event->lane),
		                             NULL_INT, buffer_layer_name(fact->layer),
		                             .number = fact->frame,
		                             .dur = fact->ts - display->top_ts });
	}
	display->row = open_phase(event, display);
	display->top_ts = fact->ts;
}

void add_buffer_event(struct fold *fold, uint32_t lane, const struct buffer_event_fact *fact)
{
	static void (*const steps[])(const struct event *, struct buffer_state *) = {
		[DEQUEUE] = dequeue, [QUEUE] = queue,     [ACQUIRE] = acquire,
		[LATCH] = latch,     [PRESENT] = present,
	};
	struct event event = { .fold = fold, .lane = lane, .fact = fact };
	event.layer_key = HASH_OF(TRACK_BUFFER, lane_machine(lane),
	                          text_hash(fact->layer && fact->layer->size ? fact->layer : NULL));
	event.buffer =
		ledger_get(fold, LEDGER_BUFFERS, KEY(HASH_OF(event.layer_key, fact->buffer, 0)));
	add_event_slice(&event);
	if ((uint64_t)fact->type < ARRAY_SIZE(steps) && steps[fact->type])
		steps[fact->type](&event, event.buffer);
}
