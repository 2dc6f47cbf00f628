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

/* What this yields replaces what came before. */
static void fold_until(struct stored_fold *stored, struct position last, int64_t limit)
{
	fold_next_segment(&stored->fold);
	fold_on(stored, last, limit);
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
	struct pool pool = { 0 };
	load_tallies(snapshot, request->view, index, request->wanted, tallies, &pool);
	if (snapshot->error->code == 0)
		request->visit(request->context, tallies);
	pool_done(&pool);
}

void reader_tally(struct reader *reader, const struct tally_request *request)
{
	/* The first segment's stored tallies include facts that have expired. */
	int64_t since = MAX(request->since, reader_horizon(reader));
	if (since >= request->limit)
		return;
	struct buffer tallies[MAX_TALLIES] = { 0 };
	struct page_range range = reader_segments(reader, request->view, since, request->limit - 1);
	for (int64_t index = range.first; index < range.end; index++) {
		struct segment segment = *reader_segment(reader, request->view, index);
		struct snapshot *snapshot = reader_snapshot(reader);
		if (!snapshot)
			break;
		if (request->focus || segment.first_ts < since || segment.last.ts >= request->limit)
			fold_again(snapshot, request, index, &segment);
		else
			read_stored(snapshot, request, index, tallies);
	}
	for (size_t i = 0; i < MAX_TALLIES; i++)
		buffer_done(&tallies[i]);
}

const struct buffer *stored_tally_load(struct stored_tally *self, struct reader *reader,
                                       enum view_id view, int64_t segment, size_t tally)
{
	pool_done(&self->pool);
	load_tallies(reader_own_snapshot(reader), view, segment, 1U << tally, self->tallies,
	             &self->pool);
	return &self->tallies[tally];
}

void stored_tally_done(struct stored_tally *self)
{
	for (size_t i = 0; i < MAX_TALLIES; i++)
		buffer_done(&self->tallies[i]);
	pool_done(&self->pool);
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

void moment_visit(struct moment *moment, size_t ledger,
                  void (*visit)(void *context, const void *entry), void *context)
{
	moment_visit_since(moment, ledger, 0, visit, context);
}

void moment_visit_since(struct moment *moment, size_t ledger, int64_t ts,
                        void (*visit)(void *context, const void *entry), void *context)
{
	struct reader *reader = moment->reader;
	int64_t first =
		ts > reader_horizon(reader)
			? reader_segments(reader, moment->stored.fold.view, ts, INT64_MAX).first
			: 0;
	visit_ledger(&moment->stored, ledger, first, visit, context, reader_cancelled(reader));
}

static void note_patches(struct moment *moment, enum table_id table, const struct buffer *patches)
{
	int64_t rows_by_then = moment->stored.fold.first_rows[table];
	TALLY_FOREACH(patch, patch, patches)
		if (patch->row < rows_by_then)
			map_put(&moment->amendments,
			        &(struct amendment){ table, patch->row, patch->column,
			                             patch->value });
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
