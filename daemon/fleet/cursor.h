/* How far one view's rows of one table have been sent, and which of those have changed since.
 *
 * A new fact redoes the rows from its segment on, and amends some earlier ones, which the store's
 * patches name. But a late fact can also take an amendment back, and that leaves no trace in the
 * store. So a cursor remembers what the latest segments had reached. After a fact that is later
 * than even those, everything is sent again when the session ends. */
#pragma once

#include "sinks/export/rowbinary.h"
#include "sinks/store/reader.h"

struct cursor {
	enum table_id table;
	enum view_id view;

	/* These are stored. */
	int64_t next_row;        /* the rows before it are sent */
	struct map changed;      /* except these */
	int64_t furthest_row;    /* the highest that next_row has been */
	struct map reaches;      /* what facts from after forgotten_until have touched */
	int64_t forgotten_until; /* a time */
	int64_t must_redo;
	int64_t horizon; /* the session's, as last seen */

	int64_t n_rows;      /* in the store, as of the last cursor_fill() */
	int64_t n_on_server; /* at most */
	uint64_t *digests; /* of the latest runs of rows sent, to skip those that come out alike */
};

void cursor_init(struct cursor *cursor, enum table_id table, enum view_id view);
void cursor_done(struct cursor *cursor);
void cursor_pack(const struct cursor *cursor, struct buffer *packed);
bool cursor_unpack(struct cursor *cursor, struct bytes *packed);

/* `from` is the time of the view's earliest new fact. */
void cursor_take_news(struct cursor *cursor, struct reader *reader, int64_t from);
/* For when the session ends. */
void cursor_redo_if_in_doubt(struct cursor *cursor);

/* Adds rows, and moves on as if they had been sent, until the body's raw_size has passed `limit`.
 * Returns whether none is left. Adds to `n_expired` those that retention took first. */
bool cursor_fill(struct cursor *cursor, struct reader *reader, struct rowbinary *body, size_t limit,
                 int64_t *n_expired);
