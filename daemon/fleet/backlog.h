/* The sessions that are still to be sent, kept on disk. Retention starts before the shipper does,
 * and a session's own memo goes with it, so nothing else would tell that one went unsent. */
#pragma once

#include "pipeline/base/map.h"
#include "sinks/store/store.h"

/* Zero it first. */
struct backlog {
	struct buffer saved, next; /* session ids */
};

/* Logs and returns how many of the last run's are not keys of `present`. */
int64_t backlog_load(struct backlog *backlog, struct store *store, const struct map *present);
void backlog_done(struct backlog *backlog);

/* Add each one, and then save, which writes only if the list has changed. */
void backlog_add(struct backlog *backlog, uint32_t session);
void backlog_save(struct backlog *backlog, struct store *store);
