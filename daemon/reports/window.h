/* The stretch of a session that a request is about (docs/reports.md). */
#pragma once

#include "sinks/store/reader.h"

struct window {
	int64_t since, until; /* intervals are clipped to these */
	int64_t limit; /* instants count if since <= ts < limit; past until only at the session's
	                  end */
};

/* As users type them. Each may be NULL. */
struct window_text {
	const char *since, *until, *last, *skip, *mark;
};

/* Trims the window to what the store holds. Returns true if that changed it. */
bool window_resolve(struct window *window, struct reader *reader, const struct window_text *text,
                    struct error *error);

/* Trace nanoseconds, an offset from the session's start such as "1.5s", or "@" and Unix seconds. */
int window_parse_time(struct reader *reader, const char *what, const char *text, int64_t *ts,
                      struct error *error);

static inline int64_t window_length(const struct window *window)
{
	return window->until - window->since;
}

static inline bool window_holds(const struct window *window, int64_t ts)
{
	return ts >= window->since && ts < window->limit;
}

/* How much of [start, end) is inside. */
static inline int64_t window_clip(const struct window *window, int64_t start, int64_t end)
{
	return MAX(MIN(end, window->until), MAX(start, window->since)) - MAX(start, window->since);
}

/* Whether a closed interval counts: some of it is inside, or it has no length and is inside. */
static inline bool window_counts(const struct window *window, int64_t start, int64_t end)
{
	return start == end ? window_holds(window, start) : window_clip(window, start, end) > 0;
}
