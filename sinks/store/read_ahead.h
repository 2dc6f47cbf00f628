/* A thread that replays a table's next pages while the reader uses the last. It has a snapshot of
 * its own, so the session must be one that no longer changes. */
#pragma once

#include "sinks/store/replay.h"
#include "sinks/store/store.h"

/* What the reader sees. If the store says otherwise, there are no more pages. */
struct settled_session {
	struct session *session;
	unsigned times_reopened;
	int64_t horizon;
};

/* For the pages in [first, end). */
struct read_ahead *read_ahead_start(struct settled_session settled, enum table_id table,
                                    enum view_id view, int64_t first, int64_t end);
/* Waits for the next page that has rows. NULL if there is none, or the thread has met any trouble:
 * the reader then finds that out for itself. */
struct page *read_ahead_take(struct read_ahead *ahead);
/* Takes NULL. */
void read_ahead_stop(struct read_ahead *ahead);
