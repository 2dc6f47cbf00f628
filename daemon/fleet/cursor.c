#include "daemon/fleet/cursor.h"

#include <stdlib.h>

#include "daemon/fleet/numbers.h"
#include "pipeline/base/hash.h"

#define REMEMBERED_SEGMENTS 64
#define ROWS_PER_DIGEST 256
#define N_DIGESTS 1024

/* Facts up to that time made every row from this one on, or else amended just this one. */
struct reach {
	int64_t is_onward, row;
	int64_t until;
};
MAP_SHAPE(reach, 2);

struct changed_row {
	int64_t row;
};
MAP_SHAPE(changed_row, 1);

void cursor_init(struct cursor *cursor, enum table_id table, enum view_id view)
{
	*cursor = (struct cursor){ .table = table,
		                   .view = view,
		                   .changed = MAP_OF(changed_row),
		                   .reaches = MAP_OF(reach),
		                   .forgotten_until = -1 };
}

void cursor_done(struct cursor *cursor)
{
	map_done(&cursor->changed);
	map_done(&cursor->reaches);
	free(cursor->digests);
}

void cursor_pack(const struct cursor *cursor, struct buffer *packed)
{
	number_pack(packed, cursor->next_row);
	number_pack(packed, cursor->furthest_row);
	number_pack(packed, cursor->forgotten_until);
	number_pack(packed, cursor->must_redo);
	number_pack(packed, cursor->horizon);
	numbers_pack(&cursor->changed, packed);
	numbers_pack(&cursor->reaches, packed);
}

bool cursor_unpack(struct cursor *cursor, struct bytes *packed)
{
	return number_unpack(packed, &cursor->next_row) &&
	       number_unpack(packed, &cursor->furthest_row) &&
	       number_unpack(packed, &cursor->forgotten_until) &&
	       number_unpack(packed, &cursor->must_redo) &&
	       number_unpack(packed, &cursor->horizon) &&
	       numbers_unpack(&cursor->changed, packed) && numbers_unpack(&cursor->reaches, packed);
}

static int64_t first_row(const struct cursor *cursor, struct reader *reader, int64_t segment)
{
	return reader_first_row(reader, cursor->table, cursor->view, segment);
}

static int64_t end_of(const struct cursor *cursor, struct reader *reader, int64_t segment)
{
	return reader_segment(reader, cursor->view, segment)->last.ts;
}

static void add_reach(struct cursor *cursor, bool is_onward, int64_t row, int64_t until)
{
	struct reach *reach = map_get(&cursor->reaches, KEY(is_onward, row));
	reach->until = MAX(reach->until, until);
}

static void mark_changed(struct cursor *cursor, int64_t row)
{
	if (row < cursor->next_row)
		map_get(&cursor->changed, KEY(row));
}

static void redo_reaches(struct cursor *cursor, int64_t from)
{
	cursor->must_redo |= from <= cursor->forgotten_until;
	const struct reach *reach;
	MAP_FOREACH(reach, &cursor->reaches) {
		if (reach->until >= from && reach->is_onward)
			cursor->next_row = MIN(cursor->next_row, reach->row);
		else if (reach->until >= from)
			mark_changed(cursor, reach->row);
	}
}

static void forget_reaches(struct cursor *cursor, int64_t until)
{
	cursor->forgotten_until = MAX(cursor->forgotten_until, until);
	void **reaches = map_sorted(&cursor->reaches);
	for (size_t i = cursor->reaches.count; i-- > 0;) {
		const struct reach *reach = reaches[i];
		if (reach->until <= cursor->forgotten_until)
			map_remove(&cursor->reaches, KEY(reach->is_onward, reach->row));
	}
	free(reaches);
}

/* Those of one patch_page(), from the segments `first` on. */
static void read_patches(struct cursor *cursor, struct reader *reader, int64_t page, int64_t first,
                         int64_t first_remembered)
{
	struct snapshot *snapshot = reader_own_snapshot(reader);
	struct key prefix = patches_prefix(snapshot->session, cursor->view, cursor->table, page);
	struct record record = { 0 };
	if (first > 0)
		record.key = key_with(prefix, (uint64_t)first - 1, 4);
	while (txn_next(&snapshot->derived, prefix, &record)) {
		struct buffer unpacked = { 0 };
		struct pool pool = { 0 };
		if (!rows_unpack(&snapshot->packer, &patch_shape, record.value, &unpacked, &pool))
			txn_damaged(&snapshot->derived, "a patch");
		const struct patch *patches = (const void *)unpacked.data;
		int64_t segment = key_field(&record.key, 0, 4);
		for (size_t i = 0; i < unpacked.size / sizeof(*patches); i++) {
			mark_changed(cursor, patches[i].row);
			if (segment >= first_remembered &&
			    patches[i].row < first_row(cursor, reader, segment))
				add_reach(cursor, false, patches[i].row,
				          end_of(cursor, reader, segment));
		}
		pool_done(&pool);
		buffer_done(&unpacked);
	}
}

void cursor_take_news(struct cursor *cursor, struct reader *reader, int64_t from)
{
	if (tables[cursor->table].class == SHEET) {
		cursor->next_row = 0;
		return;
	}
	if (from == INT64_MAX)
		return;
	struct page_range held = reader_segments(reader, cursor->view, 0, INT64_MAX);
	int64_t first = reader_segments(reader, cursor->view, from, INT64_MAX).first;
	cursor->next_row = MIN(cursor->next_row, first_row(cursor, reader, first));
	redo_reaches(cursor, from);
	/* It costs no more now. */
	if (cursor->must_redo && cursor->next_row <= first_row(cursor, reader, held.first))
		cursor_redo_if_in_doubt(cursor);

	int64_t remembered = MAX(held.end - REMEMBERED_SEGMENTS, held.first);
	if (remembered > held.first)
		forget_reaches(cursor, end_of(cursor, reader, remembered - 1));
	remembered = MAX(remembered, first);
	for (int64_t segment = remembered; segment < held.end; segment++)
		add_reach(cursor, true, first_row(cursor, reader, segment),
		          end_of(cursor, reader, segment));

	int64_t last_sent_page = patch_page(cursor->table, cursor->next_row - 1);
	int64_t last_page = patch_page(cursor->table, first_row(cursor, reader, held.end) - 1);
	for (int64_t page = 0; page <= last_page && !reader_has_failed(reader); page++)
		read_patches(cursor, reader, page, page <= last_sent_page ? first : remembered,
		             remembered);
}

void cursor_redo_if_in_doubt(struct cursor *cursor)
{
	/* The losses that only the end of the input causes come and go with it. */
	if (cursor->must_redo || cursor->view == VIEW_LOSSES)
		cursor->next_row = 0;
	cursor->must_redo = false;
}

struct filling {
	struct cursor *cursor;
	struct reader *reader;
	struct rowbinary *body;
	size_t limit;
	int64_t n_expired;
	struct page *page;
};

static bool has_room(const struct filling *filling)
{
	return filling->body->raw_size < filling->limit && !reader_has_failed(filling->reader);
}

/* NULL if it has expired. Valid until the next call. */
static const union cell *find_row(struct filling *filling, int64_t row)
{
	const struct cursor *cursor = filling->cursor;
	size_t index = filling->page ? page_find_number(filling->page, row) : 0;
	if (filling->page && index < filling->page->count)
		return page_row(filling->page, index);
	page_unpin(filling->page);
	enum table_class class = tables[cursor->table].class;
	filling->page = class == TIMED ? reader_find_number(filling->reader, cursor->table,
	                                                    cursor->view, row, &index)
	                               : reader_load(filling->reader, cursor->table, cursor->view,
	                                             class == ENTITY ? row >> ENTITY_PAGE_BITS : 0);
	index = filling->page ? page_find_number(filling->page, row) : 0;
	return filling->page && index < filling->page->count ? page_row(filling->page, index)
	                                                     : NULL;
}

static bool add_row(struct filling *filling, int64_t row)
{
	const union cell *cells = find_row(filling, row);
	if (cells)
		rowbinary_add(filling->body, fleet_row_key(filling->cursor->view, row), cells);
	return cells;
}

static uint64_t *digest_slot(struct cursor *cursor, int64_t row)
{
	if (!cursor->digests)
		cursor->digests = xcalloc(N_DIGESTS, sizeof(*cursor->digests));
	return &cursor->digests[row / ROWS_PER_DIGEST % N_DIGESTS];
}

static uint64_t digest_of(struct filling *filling, int64_t first, int64_t end)
{
	const struct fleet_table *table = &filling->body->table;
	uint64_t digest = (uint64_t)HASH_OF(first, end);
	for (int64_t row = first; row < end; row++) {
		const union cell *cells = find_row(filling, row);
		for (const struct fleet_column *column = table->columns;
		     cells && column < table->columns + table->n_columns; column++)
			digest = hash_mix(digest, column->type == TYPE_TEXT
			                                  ? text_hash(cells[column->cell].text)
			                                  : cells[column->cell].integer);
	}
	return digest;
}

static bool have_all_expired(struct filling *filling, int64_t first)
{
	const struct cursor *cursor = filling->cursor;
	_Static_assert(ROWS_PER_DIGEST == 1 << ENTITY_PAGE_BITS, "a run must lie in one page");
	return tables[cursor->table].class == ENTITY && !find_row(filling, first) && !filling->page;
}

/* A live view's last segment is redone in every round, mostly with the same outcome. */
static void add_run_of_rows(struct filling *filling)
{
	struct cursor *cursor = filling->cursor;
	int64_t first = cursor->next_row;
	int64_t end = cursor->next_row = MIN(roundup(first + 1, ROWS_PER_DIGEST), cursor->n_rows);
	if (have_all_expired(filling, first))
		return;
	bool is_recent = cursor->n_rows - first < (int64_t)N_DIGESTS * ROWS_PER_DIGEST;
	uint64_t digest = is_recent ? digest_of(filling, first, end) : 0;
	uint64_t *slot = digest_slot(cursor, first);
	for (int64_t row = first; row < end && (!digest || digest != *slot); row++)
		add_row(filling, row);
	*slot = digest;
}

static void add_changed(struct filling *filling)
{
	struct cursor *cursor = filling->cursor;
	void **sorted = map_sorted(&cursor->changed);
	for (size_t i = 0, count = cursor->changed.count; i < count && has_room(filling); i++) {
		int64_t row = ((const struct changed_row *)sorted[i])->row;
		if (row < cursor->next_row) {
			filling->n_expired += !add_row(filling, row);
			*digest_slot(cursor, row) = 0;
		}
		map_remove(&cursor->changed, KEY(row));
	}
	free(sorted);
}

/* Retention folds what expires into the rows that it carries on, and may have taken a change to one
 * of those that was never seen here. */
static void follow_horizon(struct filling *filling, int64_t first_segment)
{
	struct cursor *cursor = filling->cursor;
	bool has_moved = cursor->horizon != reader_horizon(filling->reader);
	cursor->horizon = reader_horizon(filling->reader);
	if (tables[cursor->table].class != TIMED) {
		cursor->next_row = has_moved ? 0 : cursor->next_row;
		return;
	}
	int64_t first_held = first_row(cursor, filling->reader, first_segment);
	if (first_held == 0 || (!has_moved && cursor->next_row >= first_held))
		return;
	cursor->next_row = MAX(cursor->next_row, first_held);
	filling->n_expired += MAX(first_held - cursor->furthest_row, 0);
	struct page *carried =
		reader_load(filling->reader, cursor->table, cursor->view, first_segment - 1);
	for (size_t i = 0; carried && i < carried->count; i++) {
		mark_changed(cursor, page_row_number(carried, i));
		filling->n_expired -= page_row_number(carried, i) >= cursor->furthest_row;
	}
	page_unpin(carried);
}

bool cursor_fill(struct cursor *cursor, struct reader *reader, struct rowbinary *body, size_t limit,
                 int64_t *n_expired)
{
	struct filling filling = {
		.cursor = cursor, .reader = reader, .body = body, .limit = limit
	};
	struct page_range held = reader_segments(reader, cursor->view, 0, INT64_MAX);
	int64_t n_rows = tables[cursor->table].class == SHEET
	                         ? reader_count_rows(reader, cursor->table)
	                         : first_row(cursor, reader, held.end);
	if (n_rows < cursor->n_rows && cursor->digests)
		memset(cursor->digests, 0, N_DIGESTS * sizeof(*cursor->digests));
	cursor->n_rows = n_rows;
	cursor->next_row = MIN(cursor->next_row, n_rows);
	follow_horizon(&filling, held.first);
	add_changed(&filling);
	while (cursor->next_row < n_rows && has_room(&filling))
		add_run_of_rows(&filling);
	page_unpin(filling.page);
	*n_expired += filling.n_expired;
	cursor->furthest_row = MIN(MAX(cursor->furthest_row, cursor->next_row), n_rows);
	return cursor->next_row == n_rows && cursor->changed.count == 0;
}
