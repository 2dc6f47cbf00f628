/* Picks what outlives a move of the horizon: the rows that reach past it, and the threads,
 * processes and tracks that are still alive at it. */
#pragma once

#include "sinks/store/page.h"

/* What is still wanted at the horizon. The scheduling view fills in the processes, for the others.
 */
struct survivors {
	int64_t n_processes; /* later ones start after the horizon */
	struct map upids, utids;
	int64_t n_tracks[VIEW_COUNT];
	struct map tracks;
};

void survivors_init(struct survivors *survivors);
void survivors_done(struct survivors *survivors);
bool process_has_expired(const struct survivors *survivors, int64_t upid);
bool track_has_expired(const struct survivors *survivors, int64_t id);

/* Takes a fold that has got to the new horizon, `ts`, from the start of that segment. Adds the
 * edits of the view's CARRIED records. Views must come in order. */
void carry_rows(struct stored_fold *stored, int64_t segment, int64_t ts,
                struct survivors *survivors, struct buffer *edits, const atomic_bool *cancelled);
