#include "sinks/store/segment.h"

#include <stdlib.h>

#include "sinks/store/spill.h"

int64_t count_segments(struct txn *txn, uint32_t session, enum view_id view)
{
	struct record last;
	int64_t first = load_horizon(txn, session).first_segments[view];
	return txn_last(txn, view_key(session, RECORD_SEGMENT, view), &last)
	               ? MAX(key_field(&last.key, 0, 4) + 1, first)
	               : first;
}

bool load_segment(struct txn *txn, uint32_t session, enum view_id view, int64_t index,
                  struct segment *segment)
{
	*segment = (struct segment){
		.first_ts = -1, .last = POSITION_START, .is_full = true, .totals = NO_TOTALS
	};
	if (index >= 0 && txn_get_copy(txn, segment_key(session, RECORD_SEGMENT, view, index),
	                               segment, sizeof(*segment)))
		return true;
	struct horizon horizon = load_horizon(txn, session);
	if (index >= horizon.first_segments[view])
		return txn_damaged(txn, "a segment");
	return horizon.ts == 0 ||
	       txn_get_copy(txn, view_key(session, RECORD_PAST, view), segment, sizeof(*segment)) ||
	       txn_damaged(txn, "a segment");
}

static void pack_map(struct packer *packer, const struct map *map, struct buffer *packed)
{
	struct buffer rows = { 0 };
	struct buffer blocks = { 0 };
	void **entries = map_sorted(map);
	for (size_t i = 0; i < map->count; i++)
		buffer_append(&rows, entries[i], shape_row_size(map->shape));
	rows_pack(packer, map->shape, (void *)rows.data, map->count, &blocks);
	buffer_put_sized(packed, buffer_bytes(&blocks));
	free(entries);
	buffer_done(&rows);
	buffer_done(&blocks);
}

static bool unpack_map(struct packer *packer, struct bytes *packed, struct map *map,
                       struct pool *pool)
{
	struct buffer rows = { 0 };
	struct bytes blocks;
	bool sound = bytes_take_sized(packed, &blocks) &&
	             rows_unpack(packer, map->shape, blocks, &rows, pool);
	for (size_t at = 0; sound && at < rows.size; at += shape_row_size(map->shape))
		map_put(map, rows.data + at);
	buffer_done(&rows);
	return sound;
}

/* For each ledger: | spilled_in, zigzag varint | its entries, sized | its removed keys, sized | */
void pack_checkpoint(struct packer *packer, const struct fold *fold, size_t n_ledgers,
                     struct buffer *packed)
{
	for (const struct ledger *ledger = fold->ledgers; ledger < fold->ledgers + n_ledgers;
	     ledger++) {
		buffer_put_varint(packed, zigzag(ledger->spilled_in));
		pack_map(packer, &ledger->entries, packed);
		pack_map(packer, &ledger->removed, packed);
	}
}

static void load_checkpoint(struct snapshot *snapshot, enum view_id view, int64_t segment,
                            struct ledger *ledgers, size_t n_ledgers, struct pool *pool)
{
	struct key key = segment < snapshot->horizon.first_segments[view]
	                         ? view_key(snapshot->session, RECORD_PAST_STATE, view)
	                         : segment_key(snapshot->session, RECORD_CHECKPOINT, view, segment);
	struct bytes packed;
	bool sound = txn_get(&snapshot->derived, key, &packed);
	for (struct ledger *ledger = ledgers; sound && ledger < ledgers + n_ledgers; ledger++) {
		uint64_t spilled_in = 0;
		sound = bytes_take_varint(&packed, &spilled_in) &&
		        unpack_map(&snapshot->packer, &packed, &ledger->entries, pool) &&
		        unpack_map(&snapshot->packer, &packed, &ledger->removed, pool);
		ledger->spilled_in = unzigzag(spilled_in);
	}
	if (!sound)
		txn_damaged(&snapshot->derived, "a checkpoint");
}

void add_view_stats(struct snapshot *snapshot, enum view_id view, int64_t segment,
                    struct map *counts)
{
	_Static_assert(LEDGER_STATS == 0, "the stats are read without the other ledgers");
	struct ledger stats = { .entries = MAP_OF(stat_count), .removed = MAP_OF(stat_count) };
	load_checkpoint(snapshot, view, segment, &stats, 1, NULL);
	const struct stat_count *count;
	MAP_FOREACH(count, &stats.entries) {
		struct stat_count *sum = map_get(counts, KEY(count->name_hash, count->idx));
		sum->value += count->value;
	}
	map_done(&stats.entries);
	map_done(&stats.removed);
}

void load_tallies(struct snapshot *snapshot, enum view_id view, int64_t segment, unsigned wanted,
                  struct buffer tallies[MAX_TALLIES], struct pool *pool)
{
	struct bytes packed;
	bool sound =
		txn_get(&snapshot->derived,
	                segment_key(snapshot->session, RECORD_TALLIES, view, segment), &packed);
	for (size_t i = 0; i < MAX_TALLIES; i++) {
		const struct shape *shape = tally_shape(view, i);
		struct bytes blocks;
		tallies[i].size = 0;
		if (sound && shape)
			sound = bytes_take_sized(&packed, &blocks) &&
			        (!(wanted >> i & 1) ||
			         rows_unpack(&snapshot->packer, shape, blocks, &tallies[i], pool));
	}
	for (size_t i = 0; !sound && i < MAX_TALLIES; i++)
		tallies[i].size = 0;
	if (!sound)
		txn_damaged(&snapshot->derived, "a tally");
}

bool segment_has_owner(struct snapshot *snapshot, enum view_id view, int64_t segment, int64_t id)
{
	struct buffer tallies[MAX_TALLIES] = { 0 };
	load_tallies(snapshot, view, segment, 1U << TALLY_OWNERS, tallies, NULL);
	const struct owner *owners = (const void *)tallies[TALLY_OWNERS].data;
	bool has = false;
	for (size_t i = 0; i < tallies[TALLY_OWNERS].size / sizeof(*owners); i++)
		has |= owners[i].id == id;
	buffer_done(&tallies[TALLY_OWNERS]);
	return has;
}

static bool recall(struct fold_source *source, size_t index, void *row, struct pool *pool)
{
	struct stored_fold *stored = CONTAINER_OF(source, struct stored_fold, source);
	struct spills spills = spills_of(stored->snapshot, &stored->fold, index);
	return spill_recall(&spills, stored->fold.ledgers[index].entries.shape, row, pool);
}

struct ledger_visit {
	const struct ledger *ledger;
	void (*visit)(void *context, const void *entry);
	void *context;
};

static void visit_unless_changed(void *context, const void *entry)
{
	const struct ledger_visit *self = context;
	if (!map_find(&self->ledger->entries, entry) && !map_find(&self->ledger->removed, entry))
		self->visit(self->context, entry);
}

void visit_ledger(struct stored_fold *stored, size_t index, int64_t first_segment,
                  void (*visit)(void *context, const void *entry), void *context,
                  const atomic_bool *cancelled)
{
	const struct ledger *ledger = &stored->fold.ledgers[index];
	const void *entry;
	MAP_FOREACH(entry, &ledger->entries)
		visit(context, entry);
	struct spills spills = spills_of(stored->snapshot, &stored->fold, index);
	spill_visit(&spills, ledger->entries.shape, first_segment, visit_unless_changed,
	            &(struct ledger_visit){ ledger, visit, context }, cancelled);
}

void restore_fold(struct stored_fold *stored, struct snapshot *snapshot, enum view_id view,
                  int64_t segment, enum table_id wanted)
{
	struct txn *txn = &snapshot->derived;
	stored->snapshot = snapshot;
	stored->source =
		(struct fold_source){ .resolver = snapshot_resolver(snapshot), .recall = recall };
	for (size_t i = 0; i < SHEET_COUNT; i++)
		stored->source.sheets[i] = &snapshot->sheets[i];
	fold_init(&stored->fold, view, &stored->source, wanted);
	struct segment previous;
	load_segment(txn, snapshot->session, view, segment - 1, &previous);
	stored->after = previous.last;
	stored->fold.totals = previous.totals;
	if (segment > 0 || snapshot->horizon.ts > 0)
		load_checkpoint(snapshot, view, segment - 1, stored->fold.ledgers,
		                stored->fold.n_ledgers, &stored->fold.pool);
	fold_resume(&stored->fold, segment == snapshot->horizon.first_segments[view]);
}

/* From a ready winner, until the merge has to be prepared again. Returns how many it applied. */
ALWAYS_INLINE int64_t apply_at_depth(struct stored_fold *stored, struct merge *merge,
                                     unsigned depth, int64_t limit)
{
	struct fold *fold = &stored->fold;
	const struct view *view = views[fold->view];
	uint64_t ready_below = merge_ready_below(merge);
	uint64_t key = merge->tree[1];
	const struct lane_cursor *cursor = merge_cursor(merge, depth, key);
	const struct fact *fact;
	int64_t left = limit;
	do {
		uint32_t lane = fold->lane = cursor->lane;
		fact = merge_take(merge, depth, &key);
		view->apply(fold, lane, fact);
		cursor = merge_cursor(merge, depth, key);
	} while (--left > 0 && key < ready_below && cursor->row != cursor->end);
	stored->after = (struct position){ fact->ts, fold->lane, fact->ordinal };
	return limit - left;
}

static int64_t apply_ready_facts(struct stored_fold *stored, struct merge *merge, int64_t limit)
{
	/* The common depths get loops of their own. */
	switch (merge->index_bits) {
	case 3:
		return apply_at_depth(stored, merge, 3, limit);
	case 4:
		return apply_at_depth(stored, merge, 4, limit);
	case 5:
		return apply_at_depth(stored, merge, 5, limit);
	case 6:
		return apply_at_depth(stored, merge, 6, limit);
	default:
		return apply_at_depth(stored, merge, merge->index_bits, limit);
	}
}

void run_segment(struct stored_fold *stored, struct merge *merge, int64_t limit,
                 struct segment *segment)
{
	struct fold *fold = &stored->fold;
	const struct view *view = views[fold->view];
	int64_t count = 0;
	segment->first_ts = stored->after.ts;
	while (count < limit && merge_prepare(merge)) {
		if (count == 0)
			segment->first_ts =
				merge_cursor(merge, merge->index_bits, merge->tree[1])->ts;
		count += apply_ready_facts(stored, merge, limit - count);
	}
	struct position last = stored->after;
	/* Of what it does, a replay can want only the loss that it may add. */
	if (count > 0 && view->tidy && (fold_wants(fold, SWEEP) || fold_wants(fold, TABLE_LOSS)))
		view->tidy(fold, (uint32_t)last.lane, &(struct fact){ last.ts, last.ordinal });
	fold_tally_map(fold, TALLY_OWNERS, &fold->owners);
	segment->entity_kinds = fold->entity_kinds;
	segment->last = last;
	segment->n_facts = count;
}

void merge_open_for_fold(struct merge *merge, const struct stored_fold *stored,
                         struct position until)
{
	const struct view *view = views[stored->fold.view];
	merge_open(merge, stored->snapshot,
	           &(struct merge_request){ .kinds = view->kinds,
	                                    .mentioning_kinds = view->mentioning_kinds,
	                                    .after = stored->after,
	                                    .until = until });
}

void fold_on(struct stored_fold *stored, struct position last, int64_t limit)
{
	struct merge merge;
	if (limit <= stored->after.ts || stored->snapshot->error->code < 0)
		return;
	merge_open_for_fold(&merge, stored, position_before(limit, last));
	run_segment(stored, &merge, INT64_MAX, &(struct segment){ 0 });
	merge_close(&merge);
}
