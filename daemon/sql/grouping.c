#include "daemon/sql/grouping.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "pipeline/base/map.h"

#define MAX_HELD_SIZE (8 * MIB)
#define WRITE_SIZE (256 * KIB)

struct group {
	union cell keys[MAX_GROUPING_KEYS]; /* texts are the grouping's own */
	struct buffer rows;                 /* those since the last spill */
};
MAP_SHAPE(group, MAX_GROUPING_KEYS);

/* A spill is each group's rows, in order and after such a header. It ends with a NULL group. */
struct header {
	const struct group *group;
	size_t size;
};

struct spill {
	struct header next;
	off_t offset; /* of what follows that */
};

struct grouping {
	struct grouping_plan plan;
	const struct shape *shape;
	const char *folder;
	struct error *error;
	size_t cells[SHAPE_MAX_COLUMNS]; /* those of the plan but for its keys */
	size_t width;
	struct map groups;
	struct pool pool;
	size_t held_size;

	int file;
	off_t file_size;
	struct spill *spills;
	size_t n_spills;

	void **sorted;
	size_t next_group, next_spill;
	struct buffer piece;
	struct bytes rows;
	union cell row[SHAPE_MAX_COLUMNS];
};

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct grouping *self = context;
	const struct group *a = *(void *const *)left;
	const struct group *b = *(void *const *)right;
	int order = 0;
	for (size_t i = 0; order == 0 && i < self->plan.n_keys; i++) {
		const struct column *column = &self->shape->columns[self->plan.keys[i]];
		order = cell_is_null(column, b->keys[i]) - cell_is_null(column, a->keys[i]);
		if (order == 0 && !cell_is_null(column, a->keys[i]))
			order = cell_compare(column, a->keys[i], b->keys[i]);
	}
	return order;
}

static void sort_groups(struct grouping *self)
{
	self->sorted = xrealloc(self->sorted, self->groups.count * sizeof(*self->sorted));
	size_t slot = 0;
	for (size_t i = 0; i < self->groups.count; i++)
		self->sorted[i] = map_next(&self->groups, &slot);
	qsort_r(self->sorted, self->groups.count, sizeof(*self->sorted), compare_groups, self);
}

static void fail(struct grouping *self, int cause)
{
	error_set(self->error, -cause, "cannot keep the query's rows in the store's folder: %s",
	          strerror(cause));
}

static void write_piece(struct grouping *self)
{
	ssize_t size = pwrite(self->file, self->piece.data, self->piece.size, self->file_size);
	if (size != (ssize_t)self->piece.size)
		fail(self, size < 0 ? errno : ENOSPC);
	self->file_size += (off_t)self->piece.size;
	self->piece.size = 0;
}

/* Reads `size` bytes into the piece, and the header after them. */
static void read_piece(struct grouping *self, struct spill *spill, size_t size)
{
	size_t whole = size + sizeof(spill->next);
	uint8_t *piece = buffer_reserve(&self->piece, whole);
	if (pread(self->file, piece, whole, spill->offset) != (ssize_t)whole)
		fail(self, EIO);
	memcpy(&spill->next, piece + size, sizeof(spill->next));
	spill->offset += (off_t)whole;
	self->rows = bytes_of(piece, size);
}

static void spill_groups(struct grouping *self)
{
	if (self->file < 0 &&
	    (self->file = open(self->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) < 0)
		fail(self, errno);
	struct spill *spill = ARRAY_PUSH(self->spills, self->n_spills);
	spill->offset = self->file_size;
	sort_groups(self);
	for (size_t i = 0; i < self->groups.count; i++) {
		struct group *group = self->sorted[i];
		if (group->rows.size == 0)
			continue;
		buffer_append(&self->piece, &(struct header){ group, group->rows.size },
		              sizeof(struct header));
		buffer_append(&self->piece, group->rows.data, group->rows.size);
		buffer_done(&group->rows);
		if (self->piece.size >= WRITE_SIZE)
			write_piece(self);
	}
	buffer_append(&self->piece, &(struct header){ 0 }, sizeof(struct header));
	write_piece(self);
	read_piece(self, spill, 0);
	self->held_size = 0;
}

ALWAYS_INLINE union cell kept_cell(struct grouping *self, const union cell *row, size_t cell)
{
	return column_is_text(&self->shape->columns[cell])
	               ? (union cell){ .text = pool_add_text(&self->pool, row[cell].text) }
	               : row[cell];
}

static void add_row(struct grouping *self, const union cell *row)
{
	int64_t key[MAX_GROUPING_KEYS] = { 0 };
	for (size_t i = 0; i < self->plan.n_keys; i++)
		key[i] = kept_cell(self, row, self->plan.keys[i]).integer;
	struct group *group = map_find(&self->groups, key);
	group = group ? group : map_get(&self->groups, key);
	union cell *cells = buffer_add(&group->rows, self->width * sizeof(*cells));
	for (size_t i = 0; i < self->width; i++)
		cells[i] = kept_cell(self, row, self->cells[i]);
	self->held_size += self->width * sizeof(*cells);
	/* A spill sorts the groups, which must stay a small part of its work. */
	if (self->held_size > MAX(MAX_HELD_SIZE, self->groups.count * 4 * sizeof(*group)))
		spill_groups(self);
}

struct grouping *grouping_new(struct scan *scan, const struct grouping_plan *plan,
                              const char *folder, struct error *error)
{
	struct grouping *self = xmalloc(sizeof(*self));
	*self = (struct grouping){ *plan, tables[scan->request.table].shape, folder,
		                   error, .groups = MAP_OF(group),           .file = -1 };
	uint32_t others = plan->cells;
	for (size_t i = 0; i < plan->n_keys; i++)
		others &= ~(UINT32_C(1) << plan->keys[i]);
	for (size_t cell = 0; cell < self->shape->n_columns; cell++)
		if (others >> cell & 1)
			self->cells[self->width++] = cell;
	for (const union cell *row; error->code == 0 && (row = scan_next(scan));)
		add_row(self, row);
	sort_groups(self);
	self->rows = bytes_of("", 0);
	return self;
}

/* A group's rows are in each spill in turn, and then in memory. */
static bool next_rows(struct grouping *self)
{
	if (self->next_group == self->groups.count || self->error->code < 0)
		return false;
	const struct group *group = self->sorted[self->next_group];
	for (size_t i = 0; i < self->plan.n_keys; i++)
		self->row[self->plan.keys[i]] = group->keys[i];
	while (self->next_spill < self->n_spills) {
		struct spill *spill = &self->spills[self->next_spill++];
		if (spill->next.group == group) {
			read_piece(self, spill, spill->next.size);
			return self->error->code == 0;
		}
	}
	self->rows = buffer_bytes(&group->rows);
	self->next_spill = 0;
	self->next_group++;
	return true;
}

const union cell *grouping_next(struct grouping *self)
{
	while (bytes_size(self->rows) == 0)
		if (!next_rows(self))
			return NULL;
	for (size_t i = 0; i < self->width; i++)
		bytes_take_copy(&self->rows, &self->row[self->cells[i]], sizeof(union cell));
	return self->row;
}

void grouping_free(struct grouping *self)
{
	if (!self)
		return;
	struct group *group;
	MAP_FOREACH(group, &self->groups)
		buffer_done(&group->rows);
	if (self->file >= 0)
		close(self->file);
	map_done(&self->groups);
	pool_done(&self->pool);
	buffer_done(&self->piece);
	free(self->spills);
	free(self->sorted);
	free(self);
}
