/* Marks: named ranges of a session, each of which counts as a run (docs/gates.md). */
#pragma once

#include "sinks/store/reader.h"

#define MAX_MARKS 10000

/* clang-format off */
/* These are stored. */
#define MARKED_RANGE_COLUMNS(X) \
	X(TEXT, name) \
	X(INT, number) /* among those of its name, from 1 */ \
	X(INT, since) \
	X(INT, until) /* NULL until it has ended */ \
	X(ARGS, labels)
SHAPE_DECLARE(marked_range, MARKED_RANGE_COLUMNS);
/* clang-format on */

struct marks {
	struct marked_range *ranges; /* in the order that they began */
	size_t count;
	struct pool pool;
};

/* Call marks_done() whether or not it succeeds. */
int marks_load(struct marks *marks, struct session *session, struct error *error);
void marks_done(struct marks *marks);

/* Stores the beginning of a range, at `since`, or else its end, at `until`. Fills in the rest of
 * the range, with its texts in `pool`. */
int marks_store(struct session *session, struct marked_range *range, struct pool *pool,
                struct error *error);

/* Whether the range goes by that name: its own, or that with its number, as in "level#2". */
bool marked_range_is(const struct marked_range *range, const char *name);

/* The latest range of that name; else NULL, and the error is set. */
const struct marked_range *marks_find(const struct marks *marks, const char *name,
                                      struct error *error);
/* Of that range. Sets `since`, and if it has ended, which it returns, `until`. */
bool marks_find_range(struct reader *reader, const char *name, int64_t *since, int64_t *until,
                      struct error *error);
