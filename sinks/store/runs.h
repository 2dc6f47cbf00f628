/* Notices when a reader goes through a table's pages in order, and makes those more cheaply. */
#pragma once

#include "sinks/store/read_ahead.h"

/* Zero it to start. */
struct runs {
	struct run {
		enum table_id table;
		enum view_id view;
		int64_t next_row;
		int64_t length; /* in pages */
		uint64_t last_used;
		struct replay replay;
		struct read_ahead *ahead;
	} runs[8];
	uint64_t clock;
};

struct page_request {
	enum table_id table;
	enum view_id view;
	int64_t index, first_row;
	int64_t n_segments;
	const struct settled_session *settled; /* NULL for a live one */
};

/* Like replay_page(), for a page that has rows. */
struct page *runs_replay(struct runs *runs, struct snapshot *snapshot,
                         const struct page_request *request);
/* Before the snapshot pauses. */
void runs_pause(struct runs *runs);
/* It stays usable. */
void runs_done(struct runs *runs);
