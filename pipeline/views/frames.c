/* The frames view: frame_slice and the two FrameTimeline tables. */
#include "pipeline/views/frames.h"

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
	             { &expected_token_shape, false } },
	.apply = apply,
	.tidy = forget_old_tokens,
};
