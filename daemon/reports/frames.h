/* The parts of the frames report. */
#pragma once

#include "daemon/reports/report.h"
#include "pipeline/views/frames.h"
#include "sinks/store/moment.h"

/* Which frames are asked for (frames_select.c). */

struct layer {
	int64_t key;
	const struct text *name;
	struct layer_span span;
	int64_t is_selected;
	/* How many of its frames the segments to be read have before, in and after the window. */
	int64_t n_before, n_inside, n_after;
	struct neighbourhood *recent;
};

struct frame_selection {
	struct report *report;
	int source; /* or -1, to choose for each layer */
	const char *layer_glob;
	/* The processes that have had --pid, which with --layer own the frames of buffers. */
	const struct report_process **owners;
	size_t n_owners;
	bool has_processes;

	struct map layers;
	struct page_range segments; /* with the window's frames and their neighbours */
	struct moment at_end;
	struct stored_tally tally;
};

struct selected_frame {
	struct frame frame; /* its layer's name lasts as long as the report */
	const struct layer *layer;
	const struct report_process *process;
	int64_t segment;
	int64_t position; /* among all the frames in the selection's segments */
	bool is_stutter;
};

/* Returns false, having said why, if the session has no frames. Call frames_done() either way. */
bool frames_select(struct frame_selection *self, struct report *report);
void frames_done(struct frame_selection *self);
/* Fills in `frame`, `layer` and `process`, if it is in the window and passes the filters. */
bool frames_pick(struct frame_selection *self, const struct frame *frame,
                 struct selected_frame *picked);
struct layer *frames_layer(struct frame_selection *self, const struct frame *frame);
const struct buffer *frames_of_segment(struct frame_selection *self, int64_t segment);

static inline const struct text *frame_source_name(int64_t source)
{
	return source == FROM_TIMELINE ? TEXT("timeline") : TEXT("buffer");
}

/* Stutters (frames_stutters.c). */

#define NEIGHBOURS 9

/* Visits each selected frame once its neighbours are known: in order, but only within a layer. */
void frames_visit(struct frame_selection *self,
                  void (*visit)(void *context, const struct selected_frame *frame), void *context);

/* Lists (frames_list.c). */

void frames_list_table(struct report *report, bool is_longest_first);
void frames_list(struct frame_selection *selection);
void frames_list_worst(struct frame_selection *selection, size_t count);
