#include "sinks/store/segment_writer.h"

#include <stdlib.h>

#include "pipeline/base/sort.h"
#include "sinks/store/spill.h"
#include "sinks/store/writer.h"

/* A ledger that spills is carried in checkpoints up to this size. */
#define MAX_CARRIED_ENTRIES 8192

struct writing {
	struct fold *fold;
	struct packer *packer;
	uint32_t session;
	int64_t index;
	struct buffer *edits;
	struct buffer journal; /* sized keys */
	struct buffer packed;
	bool is_read_by_folds;
};

static bool is_read_by_folds(struct bytes key)
{
	size_t type_at = session_prefix(0).size;
	return bytes_size(key) > type_at && key.at[type_at] != RECORD_PATCHES;
}

static void put_value(void *context, struct key key, struct bytes value)
{
	struct writing *writing = context;
	edits_put(writing->edits, key, value);
	buffer_put_sized(&writing->journal, key_bytes(&key));
	writing->is_read_by_folds |= is_read_by_folds(key_bytes(&key));
}

/* Puts writing->packed, and empties it. */
static void put_journalled(struct writing *writing, struct key key)
{
	put_value(writing, key, buffer_bytes(&writing->packed));
	writing->packed.size = 0;
}

static void put_for_segment(struct writing *writing, enum record_type type)
{
	edits_put(writing->edits,
	          segment_key(writing->session, type, writing->fold->view, writing->index),
	          buffer_bytes(&writing->packed));
	writing->packed.size = 0;
}

/* In order of row and column, with only the last of each cell's changes. Returns how many. */
static size_t sort_patches(const struct buffer *patches, struct patch *latest)
{
	const struct patch *all = (const void *)patches->data;
	size_t count = patches->size / sizeof(*all);
	struct sort_item *items = xmalloc(2 * count * sizeof(*items));
	for (size_t i = 0; i < count; i++)
		items[i] = (struct sort_item){ all[i].row * SHAPE_MAX_COLUMNS + all[i].column,
			                       &all[i] };
	const struct sort_item *sorted = sort_items(items, items + count, count);
	size_t kept = 0;
	for (size_t i = 0; i < count; i++)
		if (i + 1 == count || sorted[i + 1].key != sorted[i].key)
			latest[kept++] = *(const struct patch *)sorted[i].value;
	free(items);
	return kept;
}

static void write_patches(struct writing *writing, enum table_id table)
{
	struct patch *rows = xmalloc(writing->fold->patches[table].size);
	size_t count = sort_patches(&writing->fold->patches[table], rows);
	for (size_t first = 0, end = 0; first < count; first = end) {
		int64_t page = patch_page(table, rows[first].row);
		while (end < count && patch_page(table, rows[end].row) == page)
			end++;
		rows_pack(writing->packer, &patch_shape, (void *)(rows + first), end - first,
		          &writing->packed);
		put_journalled(writing, key_with(patches_prefix(writing->session,
		                                                writing->fold->view, table, page),
		                                 (uint64_t)writing->index, 4));
	}
	free(rows);
}

static void write_process_facts(struct writing *writing, enum fact_kind kind,
                                const struct buffer *buffer)
{
	const struct process_fact *facts = (const void *)buffer->data;
	size_t count = buffer->size / sizeof(*facts);
	uint32_t lane = lane_id(kind, 0, 0);
	for (size_t done = 0; done < count; done += BLOCK_MAX_ROWS) {
		size_t size = MIN(count - done, BLOCK_MAX_ROWS);
		const struct process_fact *last = &facts[done + size - 1];
		block_pack(writing->packer, &process_fact_shape, (const void *)&facts[done], size,
		           &writing->packed);
		put_journalled(writing, block_key(writing->session, lane, last->ts, last->ordinal));
		struct lane_span span = { last->ordinal + 1, facts[done].ts, last->ts };
		buffer_append(&writing->packed, &span, sizeof(span));
		put_journalled(writing, key_with(lane_key(writing->session, RECORD_RUN, lane),
		                                 (uint64_t)last->ordinal, 8));
	}
}

static bool is_too_large(const struct ledger *ledger)
{
	return ledger->spills &&
	       ledger->entries.count + ledger->removed.count > MAX_CARRIED_ENTRIES;
}

bool needs_to_spill(const struct fold *fold)
{
	for (size_t i = 0; i < fold->n_ledgers; i++)
		if (is_too_large(&fold->ledgers[i]))
			return true;
	return false;
}

static void spill_large_ledgers(struct writing *writing, struct snapshot *snapshot)
{
	for (size_t i = 0; i < writing->fold->n_ledgers; i++) {
		struct ledger *ledger = &writing->fold->ledgers[i];
		if (!is_too_large(ledger))
			continue;
		struct spills earlier = spills_of(snapshot, writing->fold, i);
		spill_write(&earlier, ledger, writing->index,
		            (struct spill_editor){ put_value, writing });
		map_clear(&ledger->entries);
		map_done(&ledger->removed);
		ledger->spilled_in = writing->index;
	}
}

static void write_tallies(struct writing *writing)
{
	struct buffer blocks = { 0 };
	for (size_t i = 0; i < MAX_TALLIES; i++) {
		const struct shape *shape = tally_shape(writing->fold->view, i);
		const struct buffer *rows = &writing->fold->tallies[i];
		if (!shape)
			continue;
		blocks.size = 0;
		rows_pack(writing->packer, shape, (const void *)rows->data,
		          rows->size / shape_row_size(shape), &blocks);
		buffer_put_sized(&writing->packed, buffer_bytes(&blocks));
	}
	buffer_done(&blocks);
	put_for_segment(writing, RECORD_TALLIES);
}

bool write_segment(struct stored_fold *stored, int64_t index, struct segment *segment,
                   struct buffer *edits)
{
	struct fold *fold = &stored->fold;
	struct writing writing = { .fold = fold,
		                   .packer = &stored->snapshot->packer,
		                   .session = stored->snapshot->session,
		                   .index = index,
		                   .edits = edits };
	for (size_t table = 0; table < VIEW_TABLE_COUNT; table++)
		write_patches(&writing, (enum table_id)table);
	write_process_facts(&writing, FACT_PROCESS_START, &fold->process_facts[0]);
	write_process_facts(&writing, FACT_PROCESS_END, &fold->process_facts[1]);
	write_tallies(&writing);
	/* Nothing starts from the end of a segment that is not full; only its stats are wanted. */
	if (segment->is_full)
		spill_large_ledgers(&writing, stored->snapshot);
	pack_checkpoint(writing.packer, fold, segment->is_full ? fold->n_ledgers : LEDGER_STATS + 1,
	                &writing.packed);
	put_for_segment(&writing, RECORD_CHECKPOINT);

	buffer_put_varint(&writing.packed, writing.journal.size);
	pack_bytes(writing.packer, buffer_bytes(&writing.journal), &writing.packed);
	put_for_segment(&writing, RECORD_JOURNAL);
	segment->totals = fold->totals;
	buffer_append(&writing.packed, segment, sizeof(*segment));
	put_for_segment(&writing, RECORD_SEGMENT);
	buffer_done(&writing.journal);
	buffer_done(&writing.packed);
	return writing.is_read_by_folds;
}

bool undo_segment(struct snapshot *snapshot, enum view_id view, int64_t index, struct buffer *edits)
{
	static const enum record_type own_records[] = { RECORD_JOURNAL, RECORD_CHECKPOINT,
		                                        RECORD_TALLIES, RECORD_SEGMENT };
	struct bytes packed;
	uint64_t size = 0;
	const uint8_t *journal = NULL;
	arena_reset(&snapshot->packer.scratch);
	if (txn_get(&snapshot->derived, segment_key(snapshot->session, RECORD_JOURNAL, view, index),
	            &packed) &&
	    bytes_take_varint(&packed, &size))
		journal = unpack_bytes(&snapshot->packer, &packed, size, &snapshot->packer.scratch);
	if (!journal)
		return txn_damaged(&snapshot->derived, "a journal");
	bool changes_what_folds_read = false;
	struct bytes key;
	for (struct bytes keys = bytes_of(journal, size); bytes_take_sized(&keys, &key);) {
		edits_delete(edits, key);
		changes_what_folds_read |= is_read_by_folds(key);
	}
	for (size_t i = 0; i < ARRAY_SIZE(own_records); i++) {
		struct key own = segment_key(snapshot->session, own_records[i], view, index);
		edits_delete(edits, key_bytes(&own));
	}
	return changes_what_folds_read;
}
