#include "sinks/store/idle.h"

#include "pipeline/views/frames.h"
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
static bool still_matters(struct fold *fold, const struct shape *shape, const void *entry, int64_t ts)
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

static void forget_in_ledger(struct stored_fold *stored, struct fold *latest, size_t index,
                             int64_t ts, struct map *tracks, struct buffer *edits)
{
	const struct ledger *ledger = &stored->fold.ledgers[index];
	const struct shape *shape = ledger->entries.shape;
	struct txn *txn = &stored->snapshot->derived;
	struct key prefix = key_with(
		view_key(stored->snapshot->session, RECORD_SPILLED, latest->view), index, 1);
	size_t edits_before = edits->size;
	struct record next = { 0 };
	for (bool has_next = txn_next(txn, prefix, &next);
	     has_next && edits->size - edits_before < MAX_EDITS;) {
		size_t edits_until_entry = edits->size;
		struct record last;
		do {
			last = next;
			edits_delete(edits, key_bytes(&last.key));
			has_next = txn_next(txn, prefix, &next);
		} while (has_next && is_same_spilled_entry(&last.key, &next.key));
		union cell entry[SHAPE_MAX_COLUMNS];
		struct pool pool = { 0 };
		bool is_idle = key_field(&last.key, 0, 4) <= ledger->spilled_in &&
		               row_unpack(shape, last.value, entry, &pool) &&
		               !is_carried(&latest->ledgers[index], entry) &&
		               !still_matters(latest, shape, entry, ts);
		if (!is_idle)
			edits->size = edits_until_entry;
		else if (shape == &track_shape)
			map_get(tracks, &((const struct track *)entry)->id);
		pool_done(&pool);
	}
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
