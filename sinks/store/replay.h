/* Makes the pages of a timed table. A block outlasts many segments, so for pages that follow one
 * another the blocks are kept open. */
#pragma once

#include "sinks/store/page.h"

/* Zero it to start. */
struct replay {
	bool is_open;
	struct merge merge;
	int64_t next_index;
	int64_t times_too_wide; /* in a row, that the merge had kinds which the page did not need */
	struct pool texts;      /* of the open blocks */
};

/* For one table and view, until replay_close(). Returns a page even if the snapshot fails, but then
 * one that must not be used. */
struct page *replay_next(struct replay *replay, struct snapshot *snapshot, enum table_id table,
                         enum view_id view, int64_t index);
/* Must come before the snapshot pauses or closes. The replay stays usable. */
void replay_close(struct replay *replay);

/* Likewise, for a page by itself, or for the part of it that starts within `times`. */
struct page *replay_page(struct snapshot *snapshot, enum table_id table, enum view_id view,
                         int64_t index, struct time_range times);
