/* Reads a session's tables, a page at a time, through a cache of bounded size. For one thread.
 * After a failure, which is in the error that it was given, it finds no more rows. */
#pragma once

#include "sinks/store/page.h"
#include "sinks/store/store.h"

struct reader *reader_new(struct session *session, const atomic_bool *cancelled,
                          struct error *error);
void reader_free(struct reader *reader);
struct session *reader_session(const struct reader *reader);
bool reader_has_failed(const struct reader *reader);
const atomic_bool *reader_cancelled(const struct reader *reader);
/* For work that goes on long without reading. Fails the reader, and returns true, if the sources
 * have waited too long for the space that it keeps from being reused. */
bool reader_must_yield(struct reader *reader);

/* Reads between these two see the session as of one moment, with all that is committed by then. */
int reader_begin(struct reader *reader);
void reader_end(struct reader *reader);
/* Lets go of the store until the next page is needed, so that it can reuse space meanwhile. Only a
 * session that has ended allows that: otherwise this returns false. */
bool reader_pause(struct reader *reader);

struct page_range {
	int64_t first, end;
};

/* The pages with that view's rows, for a timed table only those that may be in [from, to]. Tables
 * that no view makes have their page under the first. */
struct page_range reader_pages(struct reader *reader, enum table_id table, enum view_id view,
                               int64_t from, int64_t to);
/* Pins the page, or returns NULL if it has no rows. */
struct page *reader_load(struct reader *reader, enum table_id table, enum view_id view,
                         int64_t index);
/* Likewise, but rows that start outside those times may be left out. */
struct page *reader_load_part(struct reader *reader, enum table_id table, enum view_id view,
                              int64_t index, struct time_range times);
/* Whether the cache can hold those pages of a timed table. */
bool reader_has_room_for(struct reader *reader, enum table_id table, enum view_id view,
                         struct page_range range);
/* Says that the page is unlikely to be wanted again. */
void reader_discard(struct reader *reader, enum table_id table, enum view_id view, int64_t index);
/* False only if no row of the page has that value in the table's owner_column. */
bool reader_may_have_owner(struct reader *reader, enum table_id table, enum view_id view,
                           int64_t index, int64_t owner);
/* Pins the page that has the row with that id, or returns NULL. */
struct page *reader_find(struct reader *reader, enum table_id table, int64_t id, size_t *row);

static inline void page_unpin(struct page *page)
{
	if (page)
		page->pins--;
}

/* Those that have expired count too. */
int64_t reader_count_rows(const struct reader *reader, enum table_id table);
const struct totals *reader_view_totals(const struct reader *reader, enum view_id view);
/* Of what the store still holds. */
struct trace_bounds_row reader_bounds(const struct reader *reader);
/* The time before which all has expired but the rows that reach past it; else 0. */
int64_t reader_horizon(const struct reader *reader);
/* When the session started, which offsets count from. */
int64_t reader_origin(const struct reader *reader);
/* The losses that touch [from, to]. Those that began well before it and reach it count as one. */
int64_t reader_count_losses(struct reader *reader, int64_t from, int64_t to);

/* For reading below the pages. Nothing read this way may be held across reader_pause(). */

/* NULL if reading has to stop. */
struct snapshot *reader_snapshot(struct reader *reader);
/* The same even after a failure, when it finds nothing. */
struct snapshot *reader_own_snapshot(struct reader *reader);
/* The view's segments that may have facts in [from, to]. */
struct page_range reader_segments(struct reader *reader, enum view_id view, int64_t from,
                                  int64_t to);
/* Valid until the next call. */
const struct segment *reader_segment(struct reader *reader, enum view_id view, int64_t index);

/* For following a live session. */

/* The lanes that the pipeline wrote, in order. Valid until reader_end(). */
const struct lane_info *reader_lanes(const struct reader *reader, size_t *count);
/* The earliest time among the lane's facts after the first `seen`; INT64_MAX if there are none. */
int64_t reader_earliest_unseen(struct reader *reader, const struct lane_info *info, int64_t seen);
/* A view numbers a timed table's rows in time order. This is the number of a segment's first. */
int64_t reader_first_row(struct reader *reader, enum table_id table, enum view_id view,
                         int64_t index);
/* Pins the page that has the row with that number, be it a carried one, or returns NULL. */
struct page *reader_find_number(struct reader *reader, enum table_id table, enum view_id view,
                                int64_t number, size_t *row);
/* Calls back with the number of each row on that patch_page() that was amended from a later page
 * than its own, if that page ends at or after `since`. */
void reader_visit_amended(struct reader *reader, enum table_id table, enum view_id view,
                          int64_t patch_index, int64_t since,
                          void (*visit)(void *context, int64_t row), void *context);

/* For the pending texts in args. */
struct resolver reader_resolver(struct reader *reader);
