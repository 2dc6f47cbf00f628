/* Small records that belong to no session, for the daemon to remember things across restarts. */
#pragma once

#include "sinks/store/store.h"

/* These values are stored. */
enum memo_kind {
	MEMO_ATTACHMENT,
	MEMO_WATCHED_FILE,
	/* These are keyed by a session's id, and are deleted with the session. */
	MEMO_MARKS,
	MEMO_SHIPPED
};

static inline struct key memo_prefix(enum memo_kind kind)
{
	return key_with(record_key(CATALOG, RECORD_MEMO), kind, 1);
}

static inline struct key memo_key(enum memo_kind kind, int64_t key)
{
	return key_with(memo_prefix(kind), (uint64_t)key, 8);
}

/* Returns once it is on disk. A NULL value deletes the memo. */
int memo_set(struct store *store, enum memo_kind kind, int64_t key, const struct bytes *value,
             struct error *error);

/* Appends the memo's value. Returns 1, or 0 if there is no such memo. */
int memo_get(struct store *store, enum memo_kind kind, int64_t key, struct buffer *value,
             struct error *error);

/* The value lasts as long as the call. */
int memo_visit(struct store *store, enum memo_kind kind,
               void (*visit)(void *context, int64_t key, struct bytes value), void *context,
               struct error *error);
