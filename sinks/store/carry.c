#include "sinks/store/carry.h"

#include <stdlib.h>

#include "pipeline/views/frames.h"
#include "pipeline/views/sched.h"
#include "sinks/store/idle.h"
#include "sinks/store/replay.h"
#include "sinks/store/writer.h"

/* Nothing says that a layer has gone, so its last phases stay open for ever. */
#define MAX_CARRIED_FRAMES 4096

struct member {
	int64_t value;
};
MAP_SHAPE(member, 1);

struct open_row {
	int64_t table, number;
};
MAP_SHAPE(open_row, 2);

struct carrying {
	struct snapshot *snapshot;
	struct fold *fold;
	struct survivors *survivors;
	struct buffer *edits;
	int64_t ts;

	/* From the old horizon to the new. Only those that ledgers point to are replayed. */
	int64_t first_segment;
	size_t n_segments;
	struct stretch {
		struct segment segment;
		uint32_t tables; /* a bit for each that may have a row to carry */
	} * stretches;
	struct map open_rows;
	struct map idle_tracks;

	struct buffer rows, numbers;
	struct pool pool;
};

void survivors_init(struct survivors *survivors)
{
	*survivors = (struct survivors){ .upids = MAP_OF(member),
		                         .utids = MAP_OF(member),
		                         .tracks = MAP_OF(member) };
}

void survivors_done(struct survivors *survivors)
{
	map_done(&survivors->upids);
	map_done(&survivors->utids);
	map_done(&survivors->tracks);
}

bool process_has_expired(const struct survivors *survivors, int64_t upid)
{
	return upid >= 0 && upid < survivors->n_processes && !map_find(&survivors->upids, &upid);
}

bool track_has_expired(const struct survivors *survivors, int64_t id)
{
	return id >= 0 && id / VIEW_COUNT < survivors->n_tracks[id % VIEW_COUNT] &&
	       !map_find(&survivors->tracks, &id);
}

static int64_t cell_named(const struct shape *shape, const void *row, const char *name)
{
	int column = shape_find(shape, name);
	return column < 0 ? NULL_INT : ((const union cell *)row)[column].integer;
}

static void note_open_row(struct carrying *carrying, enum table_id table, int64_t number)
{
	if (number < 0)
		return;
	map_get(&carrying->open_rows, KEY(table, number));
	size_t low = 0;
	for (size_t high = carrying->n_segments - 1; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (carrying->stretches[middle].segment.totals.rows[table] <= number)
			low = middle + 1;
		else
			high = middle;
	}
	carrying->stretches[low].tables |= 1U << table;
}

/* One whose duration was known from the start. */
static void note_slice(struct carrying *carrying, int64_t ts, int64_t end)
{
	enum table_id table =
		carrying->fold->view == VIEW_GPU ? TABLE_GPU_SLICE : TABLE_FRAME_SLICE;
	for (size_t i = 0; end > carrying->ts && i < carrying->n_segments; i++) {
		struct stretch *stretch = &carrying->stretches[i];
		if (stretch->segment.first_ts <= ts && ts <= stretch->segment.last.ts)
			stretch->tables |= 1U << table;
	}
}

static void visit_track(void *context, const void *entry)
{
	struct carrying *carrying = context;
	const struct track *track = entry;
	if (track_has_expired(carrying->survivors, track->id))
		return;
	if (carrying->fold->view == VIEW_COUNTERS) {
		note_open_row(carrying, TABLE_COUNTER, track->row);
		note_open_row(carrying, TABLE_COUNTER_SAMPLE, track->row);
	} else if (carrying->fold->view == VIEW_FRAMES) {
		note_open_row(carrying, TABLE_FRAME_SLICE, track->row);
	}
	if (track->depth > 0)
		note_slice(carrying, track->top_ts, track->top_end);
}

static void visit_enclosing(void *context, const void *entry)
{
	const struct enclosing_slice *slice = entry;
	note_slice(context, slice->ts, slice->end);
}

static void visit_buffer(void *context, const void *entry)
{
	/* These are stored plus one. */
	note_open_row(context, TABLE_FRAME_SLICE,
	              cell_named(&buffer_state_shape, entry, "phase_row") - 1);
	note_open_row(context, TABLE_FRAME_SLICE,
	              cell_named(&buffer_state_shape, entry, "gpu_row") - 1);
}

static void visit_open_frame(void *context, const void *entry)
{
	bool is_actual = cell_named(&open_frame_shape, entry, "table") == TABLE_ACTUAL_FRAME;
	note_open_row(context, is_actual ? TABLE_ACTUAL_FRAME : TABLE_EXPECTED_FRAME,
	              cell_named(&open_frame_shape, entry, "row"));
}

static void visit_thread(void *context, const void *entry)
{
	struct carrying *carrying = context;
	const struct thread *thread = entry;
	map_get(&carrying->survivors->utids, &thread->utid);
	note_open_row(carrying, TABLE_THREAD_STATE, thread->row);
}

static void visit_cpu(void *context, const void *entry)
{
	note_open_row(context, TABLE_SCHED, ((const struct cpu *)entry)->row);
}

static void visit_process(void *context, const void *entry)
{
	struct carrying *carrying = context;
	map_get(&carrying->survivors->upids, &((const struct process *)entry)->upid);
}

static void find_open_rows(struct carrying *carrying, struct stored_fold *stored,
                           const atomic_bool *cancelled)
{
	static const struct {
		enum view_id view;
		size_t ledger;
		void (*visit)(void *context, const void *entry);
	} visits[] = {
		{ VIEW_SCHED, LEDGER_THREADS, visit_thread },
		{ VIEW_SCHED, LEDGER_PROCESSES, visit_process },
		{ VIEW_SCHED, LEDGER_CPUS, visit_cpu },
		{ VIEW_GPU, LEDGER_TRACKS, visit_track },
		{ VIEW_GPU, LEDGER_ENCLOSING, visit_enclosing },
		{ VIEW_FRAMES, LEDGER_TRACKS, visit_track },
		{ VIEW_FRAMES, LEDGER_ENCLOSING, visit_enclosing },
		{ VIEW_FRAMES, LEDGER_BUFFERS, visit_buffer },
		{ VIEW_FRAMES, LEDGER_OPEN_FRAMES, visit_open_frame },
		{ VIEW_COUNTERS, LEDGER_TRACKS, visit_track },
	};
	for (size_t i = 0; i < ARRAY_SIZE(visits); i++)
		if (visits[i].view == carrying->fold->view)
			visit_ledger(stored, visits[i].ledger, 0, visits[i].visit, carrying,
			             cancelled);
}

static void keep_row(struct carrying *carrying, const struct page *page, size_t row)
{
	const struct shape *shape = tables[page->table].shape;
	size_t size = shape_row_size(shape);
	buffer_append(&carrying->rows, page_row(page, row), size);
	row_move_texts(shape, carrying->rows.data + carrying->rows.size - size, &carrying->pool);
	buffer_append(&carrying->numbers, &(int64_t){ page_row_number(page, row) },
	              sizeof(int64_t));
}

static void write_kept_rows(struct carrying *carrying, enum table_id table, int64_t index)
{
	struct key key = page_key(carrying->snapshot->session, RECORD_CARRIED, carrying->fold->view,
	                          table, index);
	struct buffer packed = { 0 };
	if (carrying->numbers.size > 0) {
		pack_carried(&carrying->snapshot->packer, table, &carrying->rows,
		             &carrying->numbers, &packed);
		edits_put(carrying->edits, key, buffer_bytes(&packed));
	} else {
		edits_delete(carrying->edits, key_bytes(&key));
	}
	buffer_done(&packed);
	carrying->rows.size = carrying->numbers.size = 0;
	pool_done(&carrying->pool);
}

static bool reaches_past_horizon(const struct carrying *carrying, const struct page *page,
                                 size_t row)
{
	const struct table *table = &tables[page->table];
	const union cell *time = page_row(page, row) + table->time_column;
	bool has_duration = table->shape->columns[table->time_column + 1].flags & DURATION;
	if (has_duration && time[1].integer >= 0)
		return saturating_add(time[0].integer, time[1].integer) > carrying->ts;
	return map_find(&carrying->open_rows, KEY(page->table, page_row_number(page, row))) &&
	       !track_has_expired(carrying->survivors,
	                          cell_named(table->shape, page_row(page, row), "track_id"));
}

static void keep_timed_rows(struct carrying *carrying, struct page *page)
{
	for (size_t row = 0, end = page_seek(page, carrying->ts); row < end; row++) {
		if (!reaches_past_horizon(carrying, page, row))
			continue;
		keep_row(carrying, page, row);
		if (page->table == TABLE_THREAD_STATE)
			map_get(&carrying->survivors->utids,
			        &((const struct thread_state_row *)page_row(page, row))
			                 ->waker_utid);
	}
	page_free(page);
}

static void carry_timed(struct carrying *carrying, enum table_id table)
{
	struct snapshot *snapshot = carrying->snapshot;
	enum view_id view = carrying->fold->view;
	keep_timed_rows(carrying, load_carried_page(snapshot, table, view));
	for (size_t i = 0; i < carrying->n_segments && snapshot->error->code == 0; i++) {
		if (!(carrying->stretches[i].tables >> table & 1))
			continue;
		struct page *page = replay_page(snapshot, table, view,
		                                carrying->first_segment + (int64_t)i, ALL_TIMES);
		page->count = snapshot->error->code == 0 ? page->count : 0;
		keep_timed_rows(carrying, page);
	}
	size_t count = carrying->numbers.size / sizeof(int64_t);
	if (view == VIEW_FRAMES && count > MAX_CARRIED_FRAMES) {
		size_t excess = count - MAX_CARRIED_FRAMES;
		buffer_drop_front(&carrying->rows, excess * shape_row_size(tables[table].shape));
		buffer_drop_front(&carrying->numbers, excess * sizeof(int64_t));
	}
	write_kept_rows(carrying, table, 0);
}

/* A thread keeps its process, and a living process its parent. */
static bool survives(struct carrying *carrying, enum table_id table, const union cell *row)
{
	struct survivors *survivors = carrying->survivors;
	const struct shape *shape = tables[table].shape;
	if (table == TABLE_THREAD) {
		if (!map_find(&survivors->utids, &row->integer))
			return false;
		map_get(&survivors->upids, &((const struct thread_row *)row)->upid);
		return true;
	}
	int64_t upid = cell_named(shape, row, table == TABLE_TRACK ? "_upid" : "upid");
	bool has_expired =
		process_has_expired(survivors, upid) ||
		(table == TABLE_TRACK && map_find(&carrying->idle_tracks, &row->integer));
	if (!has_expired && table == TABLE_TRACK)
		map_get(&survivors->tracks, &row->integer);
	return !has_expired;
}

/* As it was at the new horizon. */
static struct page *load_entities(struct carrying *carrying, enum table_id table, int64_t index)
{
	struct fold *fold = carrying->fold;
	struct page *page = load_entity_page(
		carrying->snapshot, table, fold->view, index, fold->totals.rows[table],
		carrying->first_segment + (int64_t)carrying->n_segments - 1);
	if (page->count > 0)
		page_apply_patches(page, &fold->patches[table]);
	return page;
}

static int64_t count_pages(const struct carrying *carrying, enum table_id table)
{
	return howmany(carrying->fold->totals.rows[table], 1 << ENTITY_PAGE_BITS);
}

static void keep_parents(struct carrying *carrying)
{
	for (int64_t index = 0; index < count_pages(carrying, TABLE_PROCESS); index++) {
		struct page *page = load_entities(carrying, TABLE_PROCESS, index);
		for (size_t i = 0; i < page->count; i++) {
			const struct process_row *row = (const void *)page_row(page, i);
			const struct process *living =
				map_find(fold_map(carrying->fold, LEDGER_PROCESSES),
			                 KEY(row->machine_id, row->pid));
			if (living && living->upid == row->upid)
				map_get(&carrying->survivors->upids, &row->parent_upid);
		}
		page_free(page);
	}
}

static void carry_entities(struct carrying *carrying, enum table_id table)
{
	if (table == TABLE_PROCESS)
		keep_parents(carrying);
	for (int64_t index = 0; index < count_pages(carrying, table); index++) {
		struct page *page = load_entities(carrying, table, index);
		for (size_t row = 0; row < page->count; row++)
			if (survives(carrying, table, page_row(page, row)))
				keep_row(carrying, page, row);
		if (page->count > 0)
			write_kept_rows(carrying, table, index);
		page_free(page);
	}
}

static void carry_class(struct carrying *carrying, enum table_class class)
{
	for (enum table_id table = 0; table < VIEW_TABLE_COUNT; table++)
		if (tables[table].class == class &&
		    tables[table].views & VIEW_BIT(carrying->fold->view))
			(class == TIMED ? carry_timed : carry_entities)(carrying, table);
}

void carry_rows(struct stored_fold *stored, int64_t segment, int64_t ts,
                struct survivors *survivors, struct buffer *edits, const atomic_bool *cancelled)
{
	struct snapshot *snapshot = stored->snapshot;
	enum view_id view = stored->fold.view;
	struct carrying carrying = { .snapshot = snapshot,
		                     .fold = &stored->fold,
		                     .survivors = survivors,
		                     .edits = edits,
		                     .ts = ts,
		                     .first_segment = snapshot->horizon.first_segments[view],
		                     .open_rows = MAP_OF(open_row),
		                     .idle_tracks = MAP_OF(member) };
	for (int64_t index = carrying.first_segment; index <= segment; index++)
		load_segment(&snapshot->derived, snapshot->session, view, index,
		             &ARRAY_PUSH(carrying.stretches, carrying.n_segments)->segment);
	survivors->n_tracks[view] = stored->fold.totals.rows[TABLE_TRACK];
	forget_idle_entries(stored, ts, &carrying.idle_tracks, edits);
	/* Threads live on for the rows that name them, whereas rows go with their tracks. */
	if (view == VIEW_SCHED)
		survivors->n_processes = stored->fold.totals.rows[TABLE_PROCESS];
	else
		carry_class(&carrying, ENTITY);
	find_open_rows(&carrying, stored, cancelled);
	carry_class(&carrying, TIMED);
	if (view == VIEW_SCHED)
		carry_class(&carrying, ENTITY);
	free(carrying.stretches);
	map_done(&carrying.open_rows);
	map_done(&carrying.idle_tracks);
	buffer_done(&carrying.rows);
	buffer_done(&carrying.numbers);
}
