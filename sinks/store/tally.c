#include "sinks/store/tally.h"

struct amendment {
	int64_t table, row, column;
	int64_t value;
};
MAP_SHAPE(amendment, 3);

struct page_read {
	int64_t table, page;
};
MAP_SHAPE(page_read, 2);

/* Folds on through the segment's facts before `limit`. What that yields replaces what came before.
 */
static void fold_until(struct stored_fold *stored, struct position last, int64_t limit)
{
	const struct view *view = views[stored->fold.view];
	struct merge merge;
	fold_next_segment(&stored->fold);
	if (limit <= stored->after.ts || stored->snapshot->error->code < 0)
		return;
	merge_open(&merge, stored->snapshot,
	           &(struct merge_request){
			   .kinds = view->kinds,
			   .mentioning_kinds = view->mentioning_kinds,
			   .after = stored->after,
			   .until = limit > last.ts ? last : POSITION_AT_END_OF(limit - 1) });
	run_segment(stored, &merge, INT64_MAX, &(struct segment){ 0 });
	merge_close(&merge);
}

static void fold_again(struct snapshot *snapshot, const struct tally_request *request,
                       int64_t index, const struct segment *segment)
{
	struct stored_fold stored;
	restore_fold(&stored, snapshot, request->view, index, SWEEP);
	stored.fold.focus = request->focus;
	if (request->since > segment->first_ts)
		fold_until(&stored, segment->last, request->since);
	fold_until(&stored, segment->last, request->limit);
	if (snapshot->error->code == 0)
		request->visit(request->context, stored.fold.tallies);
	fold_done(&stored.fold);
}

static void read_stored(struct snapshot *snapshot, const struct tally_request *request,
                        int64_t index, struct buffer tallies[MAX_TALLIES])
{
	const struct shape *const *shapes = views[request->view]->tallies;
	struct pool pool = { 0 };
	struct bytes packed;
	bool sound = txn_get(&snapshot->derived,
	                     segment_key(snapshot->session, RECORD_TALLIES, request->view, index),
	                     &packed);
	for (size_t i = 0; sound && i < MAX_TALLIES && shapes[i]; i++) {
		struct bytes blocks;
		tallies[i].size = 0;
		sound = bytes_take_sized(&packed, &blocks) &&
		        (!(request->wanted >> i & 1) ||
		         rows_unpack(&snapshot->packer, shapes[i], blocks, &tallies[i], &pool));
	}
	if (sound)
		request->visit(request->context, tallies);
	else
		txn_damaged(&snapshot->derived, "a tally");
	pool_done(&pool);
}

void reader_tally(struct reader *reader, const struct tally_request *request)
{
	if (request->since >= request->limit)
		return;
	struct buffer tallies[MAX_TALLIES] = { 0 };
	struct page_range range =
		reader_segments(reader, request->view, request->since, request->limit - 1);
	for (int64_t index = range.first; index < range.end; index++) {
		struct segment segment = *reader_segment(reader, request->view, index);
		struct snapshot *snapshot = reader_snapshot(reader);
		if (!snapshot)
			break;
		if (request->focus || segment.first_ts < request->since ||
		    segment.last.ts >= request->limit)
			fold_again(snapshot, request, index, &segment);
		else
			read_stored(snapshot, request, index, tallies);
	}
	for (size_t i = 0; i < MAX_TALLIES; i++)
		buffer_done(&tallies[i]);
}

struct fold *moment_open(struct moment *moment, struct reader *reader, enum view_id view,
                         int64_t ts, const void *focus)
{
	*moment = (struct moment){ .reader = reader,
		                   .amendments = MAP_OF(amendment),
		                   .pages_read = MAP_OF(page_read) };
	/* The last segment may have no checkpoint at its end. */
	struct page_range range = reader_segments(reader, view, ts, INT64_MAX);
	moment->segment = MAX(MIN(range.first, range.end - 1), 0);
	struct segment segment = *reader_segment(reader, view, moment->segment);
	restore_fold(&moment->stored, reader_own_snapshot(reader), view, moment->segment, SWEEP);
	moment->stored.fold.focus = focus;
	if (ts > segment.first_ts)
		fold_until(&moment->stored, segment.last, ts);
	return &moment->stored.fold;
}

void moment_close(struct moment *moment)
{
	fold_done(&moment->stored.fold);
	map_done(&moment->amendments);
	map_done(&moment->pages_read);
}

static bool is_same_entry(const struct key *a, const struct key *b)
{
	return a->size == b->size && memcmp(a->data, b->data, a->size - 4) == 0;
}

void moment_visit(struct moment *moment, size_t index,
                  void (*visit)(void *context, const void *entry), void *context)
{
	struct fold *fold = &moment->stored.fold;
	const struct ledger *ledger = &fold->ledgers[index];
	const void *entry;
	MAP_FOREACH(entry, &ledger->entries)
		visit(context, entry);

	struct snapshot *snapshot = moment->stored.snapshot;
	struct key prefix =
		key_with(view_key(snapshot->session, RECORD_SPILLED, fold->view), index, 1);
	struct pool pool = { 0 };
	struct record record = { 0 };
	/* An entry's versions come oldest first. */
	for (bool has_more =
	             ledger->spilled_in >= 0 && txn_next(&snapshot->derived, prefix, &record);
	     has_more;) {
		struct key first = record.key;
		struct bytes version = bytes_of("", 0);
		do {
			if (key_field(&record.key, 0, 4) <= ledger->spilled_in)
				version = record.value;
			has_more = txn_next(&snapshot->derived, prefix, &record);
		} while (has_more && is_same_entry(&first, &record.key));
		union cell row[SHAPE_MAX_COLUMNS];
		if (bytes_size(version) == 0)
			continue;
		if (!row_unpack(ledger->entries.shape, version, row, &pool))
			txn_damaged(&snapshot->derived, "a ledger");
		else if (!map_find(&ledger->entries, &row->integer) &&
		         !map_find(&ledger->removed, &row->integer))
			visit(context, row);
		if (pool_size(&pool) > MIB) {
			pool_done(&pool);
			has_more &= reader_snapshot(moment->reader) != NULL;
		}
	}
	pool_done(&pool);
}

static void note_patches(struct moment *moment, enum table_id table, const struct buffer *patches)
{
	int64_t rows_by_then = moment->stored.fold.first_rows[table];
	TALLY_FOREACH(patch, patch, patches)
	if (patch->row < rows_by_then)
		map_put(&moment->amendments,
		        &(struct amendment){ table, patch->row, patch->column, patch->value });
}

static void move_on(struct moment *moment)
{
	struct fold *fold = &moment->stored.fold;
	moment->has_moved_on = true;
	fold_until(&moment->stored,
	           reader_segment(moment->reader, fold->view, moment->segment)->last, INT64_MAX);
	for (enum table_id table = 0; table < VIEW_TABLE_COUNT; table++)
		note_patches(moment, table, &fold->patches[table]);
}

static void read_later_patches(struct moment *moment, enum table_id table, int64_t page)
{
	struct snapshot *snapshot = moment->stored.snapshot;
	struct key prefix =
		patches_prefix(snapshot->session, moment->stored.fold.view, table, page);
	struct record record = { .key = key_with(prefix, (uint64_t)moment->segment, 4) };
	struct buffer patches = { 0 };
	struct pool pool = { 0 };
	while (txn_next(&snapshot->derived, prefix, &record))
		if (!rows_unpack(&snapshot->packer, &patch_shape, record.value, &patches, &pool))
			txn_damaged(&snapshot->derived, "a patch");
	note_patches(moment, table, &patches);
	map_get(&moment->pages_read, KEY(table, page));
	pool_done(&pool);
	buffer_done(&patches);
}

union cell moment_outcome(struct moment *moment, enum table_id table, int64_t row, size_t column,
                          union cell otherwise)
{
	if (!moment->has_moved_on)
		move_on(moment);
	if (!map_find(&moment->pages_read, KEY(table, patch_page(table, row))))
		read_later_patches(moment, table, patch_page(table, row));
	const struct amendment *amendment =
		map_find(&moment->amendments, KEY(table, row, (int64_t)column));
	return amendment ? INT_CELL(amendment->value) : otherwise;
}
