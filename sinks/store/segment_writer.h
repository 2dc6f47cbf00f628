/* Turns what a sweep's segment yields into edits of the store, and undoes them. */
#pragma once

#include "sinks/store/segment.h"

/* Each returns true if the edits change something that folds read: a spilled ledger, or the facts
 * about processes. They must then be committed before folding goes on. */
bool write_segment(struct stored_fold *stored, int64_t index, struct segment *segment,
                   struct buffer *edits);
bool undo_segment(struct snapshot *snapshot, enum view_id view, int64_t index,
                  struct buffer *edits);

/* Which only a full segment does. */
bool needs_to_spill(const struct fold *fold);
