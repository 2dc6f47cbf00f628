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
	struct piece {
		off_t offset;
		size_t size; /* 0 if there is none */
	} newest;            /* its rows in the file: each piece starts with the one before it */
	struct buffer rows;  /* those since */
};
MAP_SHAPE(group, MAX_GROUPING_KEYS);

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
	struct buffer transfer;

	void **sorted;
	size_t next_group;
	const struct group *group; /* while its rows in memory are still to come */
	struct buffer pieces;      /* its that are still to come, newest first */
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
		order = self->plan.descends[i] ? -order : order;
	}
	return order;
}

static void sort_groups(struct grouping *self)
{
	self->sorted = xmalloc(self->groups.count * sizeof(*self->sorted));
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

static void write_out(struct grouping *self)
{
	ssize_t size =
		pwrite(self->file, self->transfer.data, self->transfer.size, self->file_size);
	if (size != (ssize_t)self->transfer.size)
		fail(self, size < 0 ? errno : ENOSPC);
	self->file_size += (off_t)self->transfer.size;
	self->transfer.size = 0;
}

static bool read_in(struct grouping *self, void *data, size_t size, off_t offset)
{
	if (pread(self->file, data, size, offset) != (ssize_t)size)
		fail(self, EIO);
	return self->error->code == 0;
}

static void spill_groups(struct grouping *self)
{
	if (self->file < 0 &&
	    (self->file = open(self->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) < 0)
		fail(self, errno);
	struct group *group;
	MAP_FOREACH(group, &self->groups) {
		if (group->rows.size == 0)
			continue;
		struct piece piece = { self->file_size + (off_t)self->transfer.size,
			               group->rows.size };
		buffer_append(&self->transfer, &group->newest, sizeof(piece));
		buffer_append(&self->transfer, group->rows.data, group->rows.size);
		buffer_done(&group->rows);
		group->newest = piece;
		if (self->transfer.size >= WRITE_SIZE)
			write_out(self);
	}
	write_out(self);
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
	/* A spill visits every group, which must stay a small part of its work. */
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

static void enter_group(struct grouping *self, const struct group *group)
{
	self->group = group;
	self->pieces.size = 0;
	self->rows = bytes_of("", 0);
	if (!group)
		return;
	for (size_t i = 0; i < self->plan.n_keys; i++)
		self->row[self->plan.keys[i]] = group->keys[i];
	for (struct piece piece = group->newest; piece.size > 0;) {
		buffer_append(&self->pieces, &piece, sizeof(piece));
		if (!read_in(self, &piece, sizeof(piece), piece.offset))
			return;
	}
}

void grouping_select(struct grouping *self, int64_t value)
{
	self->next_group = self->groups.count;
	enter_group(self, map_find(&self->groups, KEY(value, 0)));
}

static bool next_rows(struct grouping *self)
{
	struct piece piece;
	if (self->pieces.size > 0) {
		self->pieces.size -= sizeof(piece);
		memcpy(&piece, self->pieces.data + self->pieces.size, sizeof(piece));
		uint8_t *rows = buffer_reserve(&self->transfer, piece.size);
		self->rows = bytes_of(rows, piece.size);
		return read_in(self, rows, piece.size, piece.offset + (off_t)sizeof(piece));
	}
	if (self->group) {
		self->rows = buffer_bytes(&self->group->rows);
		self->group = NULL;
	} else if (self->next_group < self->groups.count) {
		enter_group(self, self->sorted[self->next_group++]);
	} else {
		return false;
	}
	return self->error->code == 0;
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
	buffer_done(&self->transfer);
	buffer_done(&self->pieces);
	free(self->sorted);
	free(self);
}
