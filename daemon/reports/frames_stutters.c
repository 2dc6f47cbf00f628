/* Tells stutters from the frames around them, in one pass. */
#include <stdlib.h>

#include "daemon/reports/frames.h"
#include "pipeline/base/time.h"

#define SPAN (2 * NEIGHBOURS + 1)
#define LEAST_EXCESS_NS (4 * NS_PER_MS)

/* A layer's latest frames, numbered from `first` up to `end`. */
struct neighbourhood {
	int64_t first, end;
	struct neighbour {
		struct selected_frame selected;
		bool is_wanted;
	} ring[SPAN];
	int64_t lengths[SPAN]; /* in order */
};

struct visitor {
	void (*visit)(void *context, const struct selected_frame *frame);
	void *context;
};

static struct neighbour *add_newest(struct neighbourhood *self, int64_t dur)
{
	int64_t place = self->end - self->first;
	for (; place > 0 && self->lengths[place - 1] > dur; place--)
		self->lengths[place] = self->lengths[place - 1];
	self->lengths[place] = dur;
	return &self->ring[self->end++ % SPAN];
}

static void drop_before(struct neighbourhood *self, int64_t number)
{
	for (; self->first < number; self->first++) {
		int64_t dur = self->ring[self->first % SPAN].selected.frame.dur;
		for (int64_t i = 0; i + 1 < self->end - self->first; i++)
			self->lengths[i] = self->lengths[i + (self->lengths[i] >= dur)];
	}
}

/* Once it has all the later neighbours that it will have. */
static void judge(struct neighbourhood *self, int64_t number, const struct visitor *visitor)
{
	if (number < 0 || !self->ring[number % SPAN].is_wanted)
		return;
	drop_before(self, number - NEIGHBOURS);
	struct selected_frame *selected = &self->ring[number % SPAN].selected;
	int64_t count = self->end - self->first;
	__int128_t twice_median =
		(__int128_t)self->lengths[(count - 1) / 2] + self->lengths[count / 2];
	__int128_t twice_dur = (__int128_t)selected->frame.dur * 2;
	selected->is_stutter =
		twice_dur * 5 > twice_median * 6 && twice_dur - twice_median >= 2 * LEAST_EXCESS_NS;
	visitor->visit(visitor->context, selected);
}

static void add_frame(struct frame_selection *selection, const struct frame *frame, int64_t segment,
                      int64_t position, const struct visitor *visitor)
{
	struct layer *layer = frames_layer(selection, frame);
	if (layer->n_inside == 0)
		return;
	if (!layer->recent)
		layer->recent = xcalloc(1, sizeof(*layer->recent));
	struct neighbourhood *recent = layer->recent;
	drop_before(recent, recent->end + 1 - SPAN);
	struct neighbour *newest = add_newest(recent, frame->dur);
	newest->is_wanted = frames_pick(selection, frame, &newest->selected);
	newest->selected.segment = segment;
	newest->selected.position = position;
	judge(recent, recent->end - 1 - NEIGHBOURS, visitor);
}

static void finish_layer(struct layer *layer, const struct visitor *visitor)
{
	struct neighbourhood *recent = layer->recent;
	for (int64_t left = NEIGHBOURS; recent && left > 0; left--)
		judge(recent, recent->end - left, visitor);
	free(recent);
	layer->recent = NULL;
}

void frames_visit(struct frame_selection *self,
                  void (*visit)(void *context, const struct selected_frame *frame), void *context)
{
	const struct visitor visitor = { visit, context };
	int64_t position = 0;
	for (int64_t segment = self->segments.first; segment < self->segments.end; segment++) {
		const struct buffer *frames = frames_of_segment(self, segment);
		TALLY_FOREACH(frame, frame, frames)
			add_frame(self, frame, segment, position++, &visitor);
	}
	struct layer *layer;
	MAP_FOREACH(layer, &self->layers)
		finish_layer(layer, &visitor);
}
