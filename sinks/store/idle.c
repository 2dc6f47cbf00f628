#include "sinks/store/idle.h"

#include "pipeline/views/frames.h"
#include "sinks/store/spill.h"
#include "sinks/store/writer.h"

/* The rest wait for the next move. */
#define MAX_EDITS (2 * MIB)

static bool may_be_forgotten(enum view_id view, size_t ledger)
{
	if (view == VIEW_FRAMES)
		return ledger == LEDGER_TRACKS || ledger == LEDGER_BUFFERS ||
		       ledger == LEDGER_OPEN_FRAMES || ledger == LEDGER_LAYERS;
	return view == VIEW_GPU && ledger == LEDGER_TRACKS;
}

/* Whether it says something of the time after the horizon, even untouched. */
static bool still_matters(struct fold *fold, const struct shape *shape, const void *entry,
                          int64_t ts)
{
	if (shape == &layer_span_shape) /* a mark of FrameTimeline's is touched only once */
		return ((const struct layer_span *)entry)->last_end < 0;
	const struct track *track = entry;
	if (shape != &track_shape || track->depth == 0)
		return false;
	const struct enclosing_slice *outermost =
		track->depth > 1 ? ledger_find(fold, LEDGER_ENCLOSING, KEY(track->id, 1)) : NULL;
	int64_t end = outermost ? outermost->end : track->top_end;
	return end > ts && end < INT64_MAX;
}

/* A fold recalls each entry that it touches, and then carries it until it spills a new version. */
static bool is_carried(const struct ledger *ledger, const union cell *entry)
{
	return map_find(&ledger->entries, &entry->integer) ||
	       map_find(&ledger->removed, &entry->integer);
}

struct forgetting {
	struct fold *latest;
	size_t ledger;
	struct spills latest_spills;
	int64_t spilled_by_horizon, ts;
	struct map *tracks;
	struct buffer *edits;
	size_t edits_limit;
};

static bool is_idle(void *context, const struct shape *shape, const void *entry)
{
	struct forgetting *self = context;
	if (self->edits->size > self->edits_limit ||
	    is_carried(&self->latest->ledgers[self->ledger], entry) ||
	    spill_has_changed(&self->latest_spills, shape, entry, self->spilled_by_horizon) ||
	    still_matters(self->latest, shape, entry, self->ts))
		return false;
	if (shape == &track_shape)
		map_get(self->tracks, KEY(((const struct track *)entry)->id));
	return true;
}

static void edit(void *context, struct key key, struct bytes value)
{
	struct forgetting *self = context;
	if (self->edits->size > self->edits_limit)
		return;
	if (bytes_size(value) == 0)
		edits_delete(self->edits, key_bytes(&key));
	else
		edits_put(self->edits, key, value);
}

static void forget_in_ledger(struct stored_fold *stored, struct fold *latest, size_t index,
                             int64_t ts, struct map *tracks, struct buffer *edits)
{
	struct spills spills = spills_of(stored->snapshot, &stored->fold, index);
	struct forgetting self = { .latest = latest,
		                   .ledger = index,
		                   .latest_spills = spills_of(stored->snapshot, latest, index),
		                   .spilled_by_horizon = spills.last_segment,
		                   .ts = ts,
		                   .tracks = tracks,
		                   .edits = edits,
		                   .edits_limit = edits->size + MAX_EDITS };
	spill_purge(&spills, latest->ledgers[index].entries.shape, is_idle,
	            (struct spill_editor){ edit, &self });
}

void forget_idle_entries(struct stored_fold *stored, int64_t ts, struct map *tracks,
                         struct buffer *edits)
{
	struct snapshot *snapshot = stored->snapshot;
	enum view_id view = stored->fold.view;
	uint32_t ledgers = 0;
	for (size_t i = 0; i < stored->fold.n_ledgers; i++)
		if (may_be_forgotten(view, i) && stored->fold.ledgers[i].spilled_in >= 0)
			ledgers |= 1U << i;
	if (!ledgers)
		return;
	struct stored_fold latest;
	struct segment segment;
	int64_t last = count_segments(&snapshot->derived, snapshot->session, view) - 1;
	load_segment(&snapshot->derived, snapshot->session, view, last, &segment);
	restore_fold(&latest, snapshot, view, last, SWEEP);
	fold_on(&latest, segment.last, INT64_MAX);
	for (size_t i = 0; i < stored->fold.n_ledgers; i++)
		if (ledgers >> i & 1)
			forget_in_ledger(stored, &latest.fold, i, ts, tracks, edits);
	fold_done(&latest.fold);
}
