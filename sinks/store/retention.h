/* Decides what expires. Both limits come down to a time of arrival, before which all goes but
 * pinned sessions: sessions that ended by then are removed, and the horizons of the others move. */
#pragma once

#include "sinks/store/store.h"

/* The most that the data file may take, or 0. */
int64_t retention_file_limit(const struct store *store);

/* Expires all that is over the limits. Returns how many bytes that was. */
int64_t retention_catch_up(struct store *store);

/* The retention thread, whose argument is the store. */
void *retain_in_background(void *argument);
