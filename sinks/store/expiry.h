/* Moves a session's horizon, in three steps, after any of which the store is sound:
 *
 * 1. The writer starts to refuse facts behind the new horizon.
 * 2. Each view is folded up to it. Its state there, and the rows that it carries past, are stored
 * in one commit with the horizon itself.
 * 3. What lies behind it is deleted. */
#pragma once

#include "sinks/store/arrivals.h"

/* Needs the session's sweep lock. */
int expire_session_start(struct session *session, const struct cut *cut, struct error *error);
