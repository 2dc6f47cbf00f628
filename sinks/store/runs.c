#include "sinks/store/runs.h"

/* A short window can touch two pages, and should not pay for a third. */
#define PAGES_BEFORE_READING_AHEAD 3

static void end_run(struct run *run)
{
	replay_close(&run->replay);
	read_ahead_stop(run->ahead);
	*run = (struct run){ 0 };
}

static struct run *find_run(struct runs *runs, const struct page_request *request)
{
	struct run *oldest = runs->runs;
	for (struct run *run = runs->runs; run < runs->runs + ARRAY_SIZE(runs->runs); run++) {
		if (run->length > 0 && run->table == request->table && run->view == request->view &&
		    run->next_row == request->first_row)
			return run;
		if (run->last_used < oldest->last_used)
			oldest = run;
	}
	end_run(oldest);
	*oldest = (struct run){ .table = request->table, .view = request->view };
	return oldest;
}

struct page *runs_replay(struct runs *runs, struct snapshot *snapshot,
                         const struct page_request *request)
{
	struct run *run = find_run(runs, request);
	run->last_used = ++runs->clock;
	if (++run->length == PAGES_BEFORE_READING_AHEAD && request->settled)
		run->ahead = read_ahead_start(*request->settled, run->table, run->view,
		                              request->index, request->n_segments);
	struct page *page = run->ahead ? read_ahead_take(run->ahead) : NULL;
	if (!page)
		page = run->length < PAGES_BEFORE_READING_AHEAD
		               ? replay_page(snapshot, run->table, run->view, request->index,
		                             ALL_TIMES)
		               : replay_next(&run->replay, snapshot, run->table, run->view,
		                             request->index);
	run->next_row = page->first_row + (int64_t)page->count;
	return page;
}

void runs_pause(struct runs *runs)
{
	for (size_t i = 0; i < ARRAY_SIZE(runs->runs); i++)
		replay_close(&runs->runs[i].replay);
}

void runs_done(struct runs *runs)
{
	for (size_t i = 0; i < ARRAY_SIZE(runs->runs); i++)
		end_run(&runs->runs[i]);
}
