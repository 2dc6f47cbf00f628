/* Deletes the records that lie behind a session's horizon. Nothing reads them any more, so it may
 * stop at any point, and the next purge finds what it left. */
#pragma once

#include "sinks/store/arrivals.h"
#include "sinks/store/carry.h"

/* Needs the sweep lock, and a snapshot with the present horizon. Returns how many bytes it deleted.
 */
int64_t purge_session(struct session *session, struct snapshot *snapshot, const struct cut *cut,
                      const struct survivors *survivors);
