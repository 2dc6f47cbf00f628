/* The two halves of the frames view. */
#pragma once

#include "pipeline/views/tracks.h"

enum { LEDGER_BUFFERS = FIRST_OWN_LEDGER, LEDGER_OPEN_FRAMES, LEDGER_EXPECTED_TOKENS };

extern const struct shape buffer_state_shape, open_frame_shape, expected_token_shape;

void add_buffer_event(struct fold *fold, uint32_t lane, const struct buffer_event_fact *fact);
void add_timeline_event(struct fold *fold, uint32_t lane, const struct timeline_fact *fact);
void forget_old_tokens(struct fold *fold, uint32_t lane, const struct fact *last);
