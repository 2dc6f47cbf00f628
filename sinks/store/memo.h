/* Small records that belong to no session, for the daemon to remember things across restarts. */
#pragma once

#include "sinks/store/store.h"

/* These values are stored. */
enum memo_kind { MEMO_ATTACHMENT, MEMO_WATCHED_FILE };

/* Returns once it is on disk. A NULL value deletes the memo. */
int memo_set(struct store *store, enum memo_kind kind, int64_t key, const struct bytes *value,
             struct error *error);

/* The value lasts as long as the call. */
int memo_visit(struct store *store, enum memo_kind kind,
               void (*visit)(void *context, int64_t key, struct bytes value), void *context,
               struct error *error);
