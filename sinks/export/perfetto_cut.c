#include "sinks/export/perfetto_cut.h"

#include <assert.h>

#include "pipeline/base/hash.h"
#include "pipeline/decode/clocks.h"

#define MAX_CONTINUED_SIZE (64 * KIB)
/* What an entry costs whoever reads the trace, besides its bytes. */
#define TOLD_OVERHEAD 128
#define STATE_CLEARED 1

struct told {
	int64_t key, number;
};
MAP_SHAPE(told, 1);

void end_packet(struct cut *cut)
{
	if (cut->payload)
		end_message(&cut->out, cut->payload);
	if (cut->packet)
		end_message(&cut->out, cut->packet);
	cut->packet = cut->payload = 0;
	cut->packet_key = 0;
}

struct buffer *begin_packet(struct cut *cut, int64_t machine, int64_t sequence, int64_t ts,
                            uint32_t field)
{
	struct buffer *out = &cut->out;
	end_packet(cut);
	cut->packet = begin_message(out, 1);
	put_unless_null(out, PACKET_TIMESTAMP, ts);
	put_int(out, PACKET_SEQUENCE_ID, sequence);
	put_unless_zero(out, PACKET_MACHINE_ID, cut->machines[machine].raw_id);
	/* With no snapshots of its own, another machine is taken to share this clock. */
	if (machine > 0 && ts != NULL_INT)
		put_int(out, PACKET_CLOCK_ID, CLOCK_ID_BOOTTIME);
	if (field)
		cut->payload = begin_message(out, field);
	return out;
}

bool continue_packet(struct cut *cut, int64_t machine, int64_t sequence, int64_t ts, uint32_t field,
                     int64_t variant)
{
	int64_t key = HASH_OF(ts, (sequence * MAX_MACHINES + machine) << 8 | field, variant) | 1;
	if (key == cut->packet_key && cut->out.size - cut->packet < MAX_CONTINUED_SIZE)
		return true;
	begin_packet(cut, machine, sequence, ts, field);
	cut->packet_key = key;
	return false;
}

int64_t *told(struct cut *cut, int64_t key)
{
	struct told *entry = map_find(&cut->told, &key);
	if (!entry) {
		entry = map_get(&cut->told, &key);
		cut->told_size += TOLD_OVERHEAD;
	}
	return &entry->number;
}

void forget_told(struct cut *cut)
{
	flush_bundles(cut);
	map_done(&cut->told);
	cut->told = MAP_OF(told);
	cut->told_size = 0;
	cut->n_queues = 0;
}

size_t begin_interned(struct cut *cut, int64_t machine, int64_t sequence, enum name_table table,
                      int64_t iid)
{
	int64_t *is_cleared = told(cut, HASH_OF(machine, sequence));
	struct buffer *out = begin_packet(cut, machine, sequence, NULL_INT, 0);
	if (!*is_cleared)
		put_int(out, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
	*is_cleared = true;
	cut->payload = begin_message(out, PACKET_INTERNED_DATA);
	size_t entry = begin_message(out, table);
	put_int(out, 1, iid);
	return entry;
}

void end_interned(struct cut *cut, size_t entry)
{
	cut->told_size += cut->out.size - entry;
	end_message(&cut->out, entry);
}

int64_t intern_string(struct cut *cut, int64_t machine, int64_t sequence, enum name_table table,
                      struct bytes string)
{
	int64_t *iid = told(cut, HASH_OF(machine, table, (int64_t)hash_bytes(string)));
	if (*iid == 0) {
		*iid = (int64_t)cut->told.count;
		size_t entry = begin_interned(cut, machine, sequence, table, *iid);
		put_bytes(&cut->out, 2, string);
		end_interned(cut, entry);
	}
	return *iid;
}

static bool copy_row(struct page *page, size_t index, enum table_id table, void *row)
{
	bool found = page && index < page->count;
	if (found)
		memcpy(row, page_row(page, index), shape_row_size(tables[table].shape));
	else
		row_set_null(tables[table].shape, row);
	page_unpin(page);
	return found;
}

bool find_by_id(struct cut *cut, enum table_id table, int64_t id, void *row)
{
	size_t index = 0;
	struct page *page = reader_find(cut->reader, table, id, &index);
	return copy_row(page, index, table, row);
}

int64_t rows_through(struct cut *cut, enum table_id table, int64_t segment)
{
	enum view_id view = (enum view_id)__builtin_ctz(tables[table].views);
	return reader_segment(cut->reader, view, segment)->totals.rows[table];
}

/* Counts from the page's end, since its first rows may have expired. */
bool find_by_number(struct cut *cut, enum table_id table, int64_t ts, int64_t number, void *row)
{
	enum view_id view = (enum view_id)__builtin_ctz(tables[table].views);
	struct page_range range = reader_segments(cut->reader, view, ts, ts);
	while (range.first < range.end && rows_through(cut, table, range.first) <= number)
		range.first++;
	if (range.first >= range.end || ts < reader_horizon(cut->reader))
		return copy_row(NULL, 0, table, row);
	size_t from_end = (size_t)(rows_through(cut, table, range.first) - number);
	struct page *page = reader_load(cut->reader, table, view, range.first);
	return copy_row(page, page ? page->count - from_end : 0, table, row);
}

bool find_by_time(struct cut *cut, enum table_id table, int64_t ts, size_t column, int64_t value,
                  void *row)
{
	struct scan scan = { 0 };
	scan_start(&scan, cut->reader,
	           (struct scan_request){ table, ts, ts, .backward = true, column, value });
	const void *found = scan_next(&scan);
	if (found)
		memcpy(row, found, shape_row_size(tables[table].shape));
	else
		row_set_null(tables[table].shape, row);
	scan_stop(&scan);
	return found;
}

int64_t *column_named(const struct shape *shape, const void *entry, const char *name)
{
	int column = shape_find(shape, name);
	assert(column >= 0);
	return &((union cell *)entry)[column].integer;
}

int64_t pid_of(struct cut *cut, int64_t upid)
{
	struct process_row process;
	find_by_id(cut, TABLE_PROCESS, upid, &process);
	return process.pid;
}

void open_facts(struct merge *merge, struct cut *cut, uint32_t kinds, int64_t from, int64_t to)
{
	merge_open(merge, reader_own_snapshot(cut->reader),
	           &(struct merge_request){ .kinds = kinds,
	                                    .after = POSITION_AT_END_OF(MAX(from, 0) - 1),
	                                    .until = POSITION_AT_END_OF(to) });
}
