/* Splits frames by what their threads were doing. */
#include <stdlib.h>

#include "daemon/reports/frames_split.h"
#include "pipeline/views/gpu.h"
#include "pipeline/views/tasks.h"
#include "sinks/store/scan.h"

/* The threads of a process. With --tid, those threads of a machine instead. */
struct thread_family {
	int64_t owner;
	struct member {
		int64_t utid, tid;
		bool is_always_counted, is_render_thread;
	} * members;
	size_t count;
};
const struct shape thread_family_shape = { NULL, sizeof(struct thread_family) / sizeof(union cell),
	                                   1 };

static void learn_threads(struct frame_splitter *self)
{
	const struct number_set *tids = &self->report->tids;
	struct scan scan = { 0 };
	scan_start(&scan, self->report->reader, SCAN_ALL(TABLE_THREAD));
	for (const struct thread_row *row; (row = scan_next(&scan));) {
		if (tids->count ? !number_set_has(tids, row->tid) : row->upid == NULL_INT)
			continue;
		struct thread_family *family =
			map_get(&self->threads, tids->count ? &row->machine_id : &row->upid);
		*ARRAY_PUSH(family->members, family->count) =
			(struct member){ row->utid, row->tid,
			                 tids->count || row->is_main_thread == 1,
			                 bytes_equal(text_bytes(row->name), "RenderThread") };
	}
	scan_stop(&scan);
	self->has_threads = true;
}

void forget_threads(struct frame_splitter *self)
{
	const struct thread_family *family;
	MAP_FOREACH(family, &self->threads)
		free(family->members);
	map_done(&self->threads);
}

/* NULL if the frame's split cannot be known. */
static const struct thread_family *family_of(struct frame_splitter *self,
                                             const struct selected_frame *frame)
{
	int64_t owner = self->report->tids.count ? frame->frame.machine : frame->process->upid;
	if (owner == NULL_INT || reader_count_rows(self->report->reader, TABLE_THREAD_STATE) == 0)
		return NULL;
	if (!self->has_threads)
		learn_threads(self);
	return map_get(&self->threads, &owner);
}

static bool has_submitted(const struct member *member, const struct interval_list *submits)
{
	for (size_t i = 0; i < submits->count; i++)
		if (submits->intervals[i].value == member->tid)
			return true;
	return false;
}

static struct interval_list submits_in(const struct frame_run *run,
                                       const struct selected_frame *frame)
{
	bool is_given = run->splitter->report->tids.count > 0;
	return intervals_in(is_given ? NULL
	                             : run_list(run, SUBMITS_OF_PROCESS, frame->process->upid),
	                    &frame->frame);
}

/* Returns how many there are. */
static size_t want_threads(struct frame_run *run)
{
	size_t n_other_lists = run->lists.count;
	for (const struct selected_frame *each = run->frames; each < run->frames + run->count;
	     each++) {
		const struct thread_family *family = family_of(run->splitter, each);
		struct interval_list submits = submits_in(run, each);
		for (size_t i = 0; family && i < family->count; i++) {
			const struct member *member = &family->members[i];
			if (member->is_always_counted || member->is_render_thread ||
			    has_submitted(member, &submits))
				run_want(run, STATES_OF_THREAD, member->utid);
		}
	}
	return run->lists.count - n_other_lists;
}

static enum thread_state state_of(const struct text *name)
{
	struct bytes letters = text_bytes(name);
	if (bytes_equal(letters, "Running"))
		return STATE_RUNNING;
	if (bytes_equal(letters, "R") || bytes_equal(letters, "R+"))
		return STATE_RUNNABLE;
	return memchr(letters.at, 'D', bytes_size(letters)) ? STATE_BLOCKED : STATE_SLEEPING;
}

static void list_state(struct interval_list *list, int64_t ts, int64_t dur, enum thread_state state)
{
	list->has_begun = true;
	if (dur > 0)
		*ARRAY_PUSH(list->intervals, list->count) =
			(struct interval){ ts, ts + dur, state };
}

/* The row that each thread had when the run began, if it is on the page that the run needs anyway.
 * Returns how many it found. */
static size_t list_recent_states(struct frame_run *run, size_t n_threads)
{
	struct reader *reader = run->splitter->report->reader;
	struct page_range range = reader_segments(reader, VIEW_SCHED, run->start, run->end);
	if (range.first >= range.end)
		return 0;
	int64_t from = reader_segment(reader, VIEW_SCHED, range.first)->first_ts + 1;
	size_t found = 0;
	struct scan scan = { 0 };
	scan_start(&scan, reader,
	           (struct scan_request){ TABLE_THREAD_STATE, from, run->start - 1, true, NO_FILTER,
	                                  0 });
	for (const struct thread_state_row *row; found < n_threads && (row = scan_next(&scan));) {
		struct interval_list *list = run_list(run, STATES_OF_THREAD, row->utid);
		if (list && !list->has_begun) {
			list_state(list, row->ts, row->dur, state_of(row->state));
			found++;
		}
	}
	scan_stop(&scan);
	return found;
}

/* The same for the other threads, however long ago it began. */
static void list_older_states(struct frame_run *run)
{
	static const enum thread_state states[] = {
		[PHASE_RUNNING] = STATE_RUNNING,   [PHASE_WOKEN] = STATE_RUNNABLE,
		[PHASE_RUNNABLE] = STATE_RUNNABLE, [PHASE_PREEMPTED] = STATE_RUNNABLE,
		[PHASE_BLOCKED] = STATE_BLOCKED,   [PHASE_SLEEPING] = STATE_SLEEPING,
		[PHASE_OTHER] = STATE_SLEEPING,
	};
	struct moment moment;
	struct buffer threads = { 0 };
	struct fold *fold =
		moment_open(&moment, run->splitter->report->reader, VIEW_SCHED, run->start);
	const struct thread *known;
	MAP_FOREACH(known, fold_map(fold, LEDGER_THREADS)) {
		const struct interval_list *list = run_list(run, STATES_OF_THREAD, known->utid);
		if (list && !list->has_begun && known->row != NO_ROW && known->row_ts < run->start)
			buffer_append(&threads, known, sizeof(*known));
	}
	TALLY_FOREACH(thread, thread, &threads) {
		int64_t dur = moment_outcome(&moment, TABLE_THREAD_STATE, thread->row,
		                             COLUMN_OF(thread_state_row, dur), INT_CELL(-1))
		                      .integer;
		list_state(run_list(run, STATES_OF_THREAD, thread->utid), thread->row_ts, dur,
		           states[thread->phase]);
	}
	buffer_done(&threads);
	moment_close(&moment);
}

static void list_states(struct frame_run *run, size_t n_threads)
{
	struct scan scan = { 0 };
	if (list_recent_states(run, n_threads) < n_threads)
		list_older_states(run);
	scan_start(&scan, run->splitter->report->reader,
	           (struct scan_request){ TABLE_THREAD_STATE, run->start, run->end,
	                                  .filter_column = NO_FILTER });
	for (const struct thread_state_row *row; (row = scan_next(&scan));) {
		struct interval_list *list = run_list(run, STATES_OF_THREAD, row->utid);
		if (list)
			list_state(list, row->ts, row->dur, state_of(row->state));
	}
	scan_stop(&scan);
}

static int64_t running_time(const struct interval_list *states, const struct frame *frame)
{
	int64_t ns = 0;
	for (size_t i = 0; i < states->count; i++)
		if (states->intervals[i].value == STATE_RUNNING)
			ns += overlap_with(&states->intervals[i], frame);
	return ns;
}

static void append_intervals(struct buffer *all, const struct interval_list *list)
{
	if (list->count > 0)
		buffer_append(all, list->intervals, list->count * sizeof(*list->intervals));
}

/* The states of all the frame's threads, in no order. */
static void gather_states(const struct frame_run *run, const struct selected_frame *frame,
                          const struct thread_family *family, struct buffer *all)
{
	struct interval_list submits = submits_in(run, frame);
	struct interval_list busiest = { 0 };
	int64_t longest_ns = 0;
	for (size_t i = 0; i < family->count; i++) {
		const struct member *member = &family->members[i];
		bool is_counted = member->is_always_counted || has_submitted(member, &submits);
		if (!is_counted && !member->is_render_thread)
			continue;
		struct interval_list states =
			intervals_in(run_list(run, STATES_OF_THREAD, member->utid), &frame->frame);
		int64_t ns = member->is_render_thread ? running_time(&states, &frame->frame) : 0;
		if (is_counted)
			append_intervals(all, &states);
		if (ns > longest_ns) {
			longest_ns = ns;
			busiest = states;
		}
	}
	append_intervals(all, &busiest);
}

static int earliest_first(const void *left, const void *right)
{
	const struct interval *a = left;
	const struct interval *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

/* A state's time is the union of it and those before it, less the union of those before it. */
static void divide(const struct frame *frame, struct buffer *states, struct frame_split *split)
{
	int64_t covers[N_STATES] = { 0 };
	int64_t unions[N_STATES] = { 0 };
	if (states->size > 0)
		qsort(states->data, states->size / sizeof(struct interval), sizeof(struct interval),
		      earliest_first);
	TALLY_FOREACH(interval, interval, states)
		for (int64_t state = interval->value; state < N_STATES; state++)
			unions[state] += extend_cover(&covers[state],
			                              MAX(interval->start, frame_start(frame)),
			                              MIN(interval->end, frame->end));
	for (int state = 0; state < N_STATES; state++)
		split->in_state_ns[state] = unions[state] - (state > 0 ? unions[state - 1] : 0);
	split->unknown_ns = frame->dur - unions[N_STATES - 1];
}

void split_by_thread_state(struct frame_run *run)
{
	struct buffer states = { 0 };
	size_t n_threads = want_threads(run);
	if (n_threads > 0)
		list_states(run, n_threads);
	for (size_t i = 0; i < run->count; i++) {
		const struct selected_frame *frame = &run->frames[i];
		const struct thread_family *family = family_of(run->splitter, frame);
		states.size = 0;
		if (family)
			gather_states(run, frame, family, &states);
		divide(&frame->frame, &states, &run->splits[i]);
		for (int state = 0; !family && state < N_STATES; state++)
			run->splits[i].in_state_ns[state] = NULL_INT;
	}
	buffer_done(&states);
}
