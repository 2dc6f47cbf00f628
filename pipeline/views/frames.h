/* The two halves of the frames view, and what the frames report reads in place of their rows. */
#pragma once

#include "pipeline/views/tracks.h"

enum {
	LEDGER_BUFFERS = FIRST_OWN_LEDGER,
	LEDGER_OPEN_FRAMES,
	LEDGER_EXPECTED_TOKENS,
	LEDGER_LAYERS,
};
enum { TALLY_FRAMES };

/* Every layer of a process repeats a frame's expectation, within a few frames of the first. */
#define TOKEN_MEMORY_NS 10000000000

enum frame_source { FROM_TIMELINE, FROM_BUFFERS };
enum frame_flags { FRAME_SELF_JANK = 1, FRAME_OTHER_JANK = 2, FRAME_DROPPED = 4 };

/* clang-format off */

/* An actual surface frame, or the time between two presents. It is tallied when it ends. */
#define FRAME_COLUMNS(X) \
	X(INT, end, .coding = DELTA) \
	X(INT, source) \
	X(INT, machine, .coding = JOINT) \
	X(INT, upid, .coding = JOINT) \
	X(TEXT, layer, .coding = JOINT) \
	X(INT, jank) \
	X(INT, flags, .coding = JOINT) \
	X(INT, number, .coding = DELTA) \
	X(INT, dur, .coding = PLAIN)
SHAPE_DECLARE(frame, FRAME_COLUMNS);

/* Of the frames with one layer_key(). Each is -1 if there is none. */
#define LAYER_SPAN_COLUMNS(X) \
	X(INT, key, .coding = PLAIN) X(INT, first_end) X(INT, last_end) X(INT, longest_gpu_phase)
SHAPE_DECLARE(layer_span, LAYER_SPAN_COLUMNS);

/* clang-format on */

extern const struct shape buffer_state_shape, open_frame_shape, expected_token_shape;

static inline int64_t frame_start(const struct frame *frame)
{
	return frame->end - frame->dur;
}

/* Without the prefix that only FrameTimeline gives it. */
struct bytes layer_base_name(const struct text *layer);
const struct text *buffer_layer_name(const struct text *given);
int64_t layer_key(const struct frame *frame);
int64_t buffer_layer_key(int64_t machine, const struct text *layer);
/* LEDGER_LAYERS has this key if FrameTimeline has frames of a layer with that base name. */
int64_t timelines_key(const struct frame *frame);
const struct text *spell_jank(struct pool *pool, int64_t jank);

void tally_frame(struct fold *fold, struct frame *frame);
void note_gpu_phase(struct fold *fold, int64_t machine, const struct text *layer, int64_t dur);

void add_buffer_event(struct fold *fold, uint32_t lane, const struct buffer_event_fact *fact);
void add_timeline_event(struct fold *fold, uint32_t lane, const struct timeline_fact *fact);
void forget_old_tokens(struct fold *fold, uint32_t lane, const struct fact *last);
