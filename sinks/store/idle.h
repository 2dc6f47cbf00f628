/* No event says that a GPU queue, a layer or a buffer has gone, and a rig makes new ones with each
 * app that it launches. So once there are enough to spill, those that no held fact has touched are
 * forgotten. If one comes back after all, it gets a new track. */
#pragma once

#include "sinks/store/segment.h"

/* Takes a fold that has got to the new horizon, `ts`. Adds the edits that delete such entries,
 * which must be committed with that horizon, and the ids of their tracks to a map with one key. */
void forget_idle_entries(struct stored_fold *stored, int64_t ts, struct map *tracks,
                         struct buffer *edits);
