/* The frames view: frame_slice and the two FrameTimeline tables. */
#include "pipeline/views/frames.h"

SHAPE_DEFINE(frame, FRAME_COLUMNS, 0);
SHAPE_DEFINE(layer_span, LAYER_SPAN_COLUMNS, 1);

struct bytes layer_base_name(const struct text *layer)
{
	static const char prefix[] = "TX - ";
	struct bytes name = text_bytes(layer);
	name.at += bytes_start_with(name, prefix) ? strlen(prefix) : 0;
	return name;
}

int64_t layer_key(const struct frame *frame)
{
	return HASH_OF(frame->source, frame->machine, frame->upid, text_hash(frame->layer));
}

int64_t buffer_layer_key(int64_t machine, const struct text *layer)
{
	return layer_key(&(struct frame){ .source = FROM_BUFFERS,
	                                  .machine = machine,
	                                  .upid = NULL_INT,
	                                  .layer = buffer_layer_name(layer) });
}

int64_t timelines_key(const struct frame *frame)
{
	return HASH_OF(frame->machine, (int64_t)hash_bytes(layer_base_name(frame->layer)));
}

static struct layer_span *span_of(struct fold *fold, int64_t key)
{
	struct layer_span *span = ledger_find(fold, LEDGER_LAYERS, &key);
	return span ? span
	            : map_put(fold_map(fold, LEDGER_LAYERS),
	                      &(struct layer_span){ key, -1, -1, -1 });
}

void tally_frame(struct fold *fold, struct frame *frame)
{
	if (!fold_wants(fold, SWEEP))
		return;
	frame->layer = pool_add_text(&fold->pool, frame->layer);
	buffer_append(&fold->tallies[TALLY_FRAMES], frame, sizeof(*frame));
	struct layer_span *span = span_of(fold, layer_key(frame));
	span->last_end = frame->end;
	if (span->first_end >= 0)
		return;
	span->first_end = frame->end;
	if (frame->source == FROM_TIMELINE)
		span_of(fold, timelines_key(frame));
}

void note_gpu_phase(struct fold *fold, int64_t machine, const struct text *layer, int64_t dur)
{
	if (!fold_wants(fold, SWEEP))
		return;
	struct layer_span *span = span_of(fold, buffer_layer_key(machine, layer));
	span->longest_gpu_phase = MAX(span->longest_gpu_phase, dur);
}

static void apply(struct fold *fold, uint32_t lane, const void *fact)
{
	if (lane_kind(lane) == FACT_BUFFER_EVENT)
		add_buffer_event(fold, lane, fact);
	else if (lane_kind(lane) == FACT_TIMELINE)
		add_timeline_event(fold, lane, fact);
	else
		fold_follow_process(fold, lane, fact);
}

const struct view frames_view = {
	.kinds = DERIVED_KINDS | KIND_BIT(FACT_BUFFER_EVENT) | KIND_BIT(FACT_TIMELINE),
	.segment_facts = 8192,
	.ledgers = { { &buffer_state_shape, true },
	             { &open_frame_shape, true },
	             { &expected_token_shape, false },
	             { &layer_span_shape, true } },
	.tallies = { &frame_shape },
	.apply = apply,
	.tidy = forget_old_tokens,
};
