/* What can be said of a whole session from the last segment of each view. */
#pragma once

#include "sinks/store/page.h"
#include "sinks/store/store.h"

void load_totals(struct txn *txn, uint32_t session, int64_t n_segments[VIEW_COUNT],
                 struct totals totals[VIEW_COUNT]);
struct trace_bounds_row bounds_of(const struct totals totals[VIEW_COUNT], int64_t horizon);
struct page *make_stats_page(struct snapshot *snapshot, const int64_t n_segments[VIEW_COUNT]);

struct session_summary {
	int64_t duration;   /* of what is held; NULL if it has no rows */
	int64_t expired_ns; /* before that */
	int64_t losses;
};

/* Of a live session, only as far as it has been swept. */
struct session_summary session_summarize(struct session *session);
