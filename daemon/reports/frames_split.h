/* Where frames' time went. Frames that lie close together are split as one *run*: each table is
 * read once over the run, into lists of intervals that the frames then look up. */
#pragma once

#include "daemon/reports/frames.h"

/* In the order in which they claim an instant. */
enum thread_state { STATE_RUNNING, STATE_RUNNABLE, STATE_BLOCKED, STATE_SLEEPING, N_STATES };

struct frame_split {
	int64_t in_state_ns[N_STATES];
	int64_t unknown_ns, gpu_ns, overrun_ns;
};

struct frame_splitter {
	struct report *report;
	bool has_threads;
	struct map threads; /* the session's, by process */
	bool has_gpu_users;
	struct moment gpu_users; /* at the session's end */
};

void frame_splitter_init(struct frame_splitter *self, struct report *report);
void frame_splitter_done(struct frame_splitter *self);
/* The frames must be in order of their starts. */
void split_frames(struct frame_splitter *self, const struct selected_frame *frames, size_t count,
                  struct frame_split *splits);

/* The rest is between frames_split.c and frames_threads.c. */

struct frame_run {
	struct frame_splitter *splitter;
	const struct selected_frame *frames;
	struct frame_split *splits;
	size_t count;
	int64_t start, end;
	struct map lists;
};

enum list_kind { STAGES_OF_PROCESS, SUBMITS_OF_PROCESS, PHASES_OF_LAYER, STATES_OF_THREAD };

/* They do not overlap, and are in order. */
struct interval_list {
	int64_t kind, owner;
	struct interval {
		int64_t start, end;
		int64_t value; /* a submit's tid, or a thread's state */
	} * intervals;
	size_t count;
	bool has_begun; /* a thread's, once some row of it has been seen */
};

/* NULL unless some frame has asked for it with run_want(). */
static inline struct interval_list *run_list(const struct frame_run *run, enum list_kind kind,
                                             int64_t owner)
{
	return map_find(&run->lists, KEY(kind, owner));
}

static inline void run_want(struct frame_run *run, enum list_kind kind, int64_t owner)
{
	map_get(&run->lists, KEY(kind, owner));
}

/* Those of the list that are in the frame. The list may be NULL. */
struct interval_list intervals_in(const struct interval_list *list, const struct frame *frame);

static inline int64_t overlap_with(const struct interval *interval, const struct frame *frame)
{
	return MIN(interval->end, frame->end) - MAX(interval->start, frame_start(frame));
}

extern const struct shape thread_family_shape;

/* Once the submits have been listed. */
void split_by_thread_state(struct frame_run *run);
void forget_threads(struct frame_splitter *self);
