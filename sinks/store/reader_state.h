/* For the files that make up the reader. */
#pragma once

#include "sinks/store/reader.h"
#include "sinks/store/runs.h"

#define CACHED_SEGMENTS 256

struct cached_page {
	int64_t table, view, index;
	int64_t is_part;
	struct page *page;
};

struct reader {
	struct session *session;
	const atomic_bool *cancelled;
	struct error *error;
	struct snapshot snapshot;
	bool is_settled;         /* so all that is cached stays right */
	unsigned times_reopened; /* unless this changes in the session */
	struct horizon horizon;
	int64_t n_segments[VIEW_COUNT];
	struct totals totals[VIEW_COUNT];
	struct cached_segment {
		int64_t key; /* 0 if empty */
		struct segment segment;
	} segments[CACHED_SEGMENTS];
	struct map pages;
	struct runs runs;
	uint64_t clock;
	struct page *found_in[TABLE_COUNT]
			     [2]; /* where the last ids were, which the next are likely near */
};

static inline struct page *pin(struct reader *reader, struct page *page)
{
	page->pins++;
	page->last_used = ++reader->clock;
	return page;
}
