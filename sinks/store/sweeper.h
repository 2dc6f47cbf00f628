/* Brings a session's views up to date with its facts. A sweep finds the earliest fact that the last
 * one had not seen, undoes the segments from there on, and folds again. */
#pragma once

#include "sinks/store/snapshot.h"
#include "sinks/store/store.h"

/* Opens a snapshot in which every fact has been swept, and all is on disk. Close it even on
 * failure. */
int open_swept_snapshot(struct session *session, struct snapshot *snapshot,
                        const atomic_bool *cancelled, struct error *error);

/* Likewise, for the facts up to `until`. Needs the session's sweep lock. */
int sweep_until(struct session *session, int64_t until, struct snapshot *snapshot,
                const atomic_bool *cancelled, struct error *error);

/* The sweeper thread, whose argument is the store. It trails the sources, so that a query finds
 * little left to do. */
void *sweep_in_background(void *argument);
