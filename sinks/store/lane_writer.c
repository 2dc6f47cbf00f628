#include "sinks/store/lane_writer.h"

#include "pipeline/base/sort.h"
#include "pipeline/model/stats.h"
#include "pipeline/views/losses.h"

/* A block is small, and worth rewriting to take more rows, below both of these. */
#define SMALL_FRACTION 4
#define SMALL_BYTES (16 * KIB)
#define TAIL_FRACTION 16
#define MAX_BLOCK_TEXT (4 * MIB)

struct lane_write {
	struct lane_writer *writer;
	struct txn *txn;
	uint32_t session;
	struct chunk *chunk;
	const struct shape *shape;
	size_t width;
};

static void *scratch(struct buffer *buffer, size_t size)
{
	buffer->size = 0;
	return buffer_reserve(buffer, size);
}

static const union cell *sort_rows(const struct lane_write *write)
{
	const union cell *rows = write->chunk->rows;
	size_t count = write->chunk->count;
	size_t width = write->width;
	size_t in_order = 1;
	for (; in_order < count &&
	       rows[(in_order - 1) * width].integer <= rows[in_order * width].integer;
	     in_order++)
		__builtin_prefetch((const char *)&rows[in_order * width] + 64 * CACHE_LINE);
	if (in_order == count)
		return rows;
	struct sort_item *items = scratch(&write->writer->order, 2 * count * sizeof(*items));
	for (size_t i = 0; i < count; i++)
		items[i] = (struct sort_item){ rows[i * width].integer, rows + i * width };
	items = sort_items(items, items + count, count);
	size_t row_size = shape_row_size(write->shape);
	union cell *sorted = scratch(&write->writer->sorted, count * row_size);
	for (size_t i = 0; i < count; i++)
		memcpy(sorted + i * width, items[i].value, row_size);
	return sorted;
}

/* As blocks of about equal size. */
static void put_blocks(const struct lane_write *write, const union cell *rows, size_t count)
{
	struct buffer *packed = &write->writer->packed;
	size_t most_rows = write->chunk->block_rows + write->chunk->block_rows / 2;
	size_t pieces =
		MAX(howmany(count, most_rows), pool_size(&write->chunk->pool) / MAX_BLOCK_TEXT);
	size_t step = howmany(count, MAX(pieces, 1));
	for (size_t done = 0; done < count; done += step) {
		size_t size = MIN(step, count - done);
		const struct fact *last = (const void *)(rows + (done + size - 1) * write->width);
		packed->size = 0;
		block_pack(&write->writer->packer, write->shape, rows + done * write->width, size,
		           packed);
		txn_put(write->txn,
		        block_key(write->session, write->chunk->lane, last->ts, last->ordinal),
		        buffer_bytes(packed));
	}
}

/* The stored rows arrived first, so they go first among those of equal time. */
static void merge_with_block(const struct lane_write *write, const struct record *block,
                             const union cell *rows, size_t count)
{
	struct lane_writer *writer = write->writer;
	size_t width = write->width;
	size_t row_size = shape_row_size(write->shape);
	if (!block_open(&writer->reader, &writer->packer, write->shape, width, block->value,
	                &write->chunk->pool, NULL)) {
		txn_damaged(write->txn, "a block");
		return;
	}
	size_t n_old = writer->reader.n_rows;
	union cell *old = scratch(&writer->old, n_old * row_size);
	block_read(&writer->reader, old, n_old);
	union cell *merged = scratch(&writer->merged, (n_old + count) * row_size);
	const union cell *old_end = old + n_old * width;
	const union cell *end = rows + count * width;
	union cell *out = merged;
	for (; old < old_end && rows < end; out += width) {
		if (old->integer <= rows->integer) {
			memcpy(out, old, row_size);
			old += width;
		} else {
			memcpy(out, rows, row_size);
			rows += width;
		}
	}
	out = mempcpy(out, old, (size_t)(old_end - old) * sizeof(*out));
	memcpy(out, rows, (size_t)(end - rows) * sizeof(*out));
	txn_delete(write->txn, block->key);
	put_blocks(write, merged, n_old + count);
}

static size_t count_before(const struct lane_write *write, const union cell *rows, size_t count,
                           int64_t ts)
{
	size_t before = 0;
	while (before < count && rows[before * write->width].integer < ts)
		before++;
	return before;
}

static bool is_small(const struct lane_write *write, size_t n_rows)
{
	return n_rows < write->chunk->block_rows / SMALL_FRACTION;
}

/* Stores the leading rows that belong with one block, and returns how many that was. */
static size_t place_rows(const struct lane_write *write, const union cell *rows, size_t count,
                         bool may_fill_last)
{
	struct key prefix = lane_key(write->session, RECORD_BLOCK, write->chunk->lane);
	struct key after = block_key(write->session, write->chunk->lane, rows->integer, INT64_MAX);
	struct record block;
	size_t block_rows = 0;
	int64_t block_ts = 0;
	bool merges = false;
	if (txn_seek(write->txn, after, prefix.size, &block)) {
		count = count_before(write, rows, count, key_field(&block.key, 8, 8));
		block_peek(block.value, &block_rows, &block_ts);
		merges = rows[(count - 1) * write->width].integer >= block_ts ||
		         (is_small(write, count) && is_small(write, block_rows));
	} else if (may_fill_last && txn_last(write->txn, prefix, &block)) {
		block_peek(block.value, &block_rows, &block_ts);
		merges = is_small(write, block_rows) && bytes_size(block.value) < SMALL_BYTES;
	}
	if (merges)
		merge_with_block(write, &block, rows, count);
	else
		put_blocks(write, rows, count);
	return count;
}

/* The lane counts the facts that came too late as well, since they have ordinals. */
static void write_spans(const struct lane_write *write, const union cell *sorted, size_t n_expired,
                        struct lane_span lane)
{
	const struct chunk *chunk = write->chunk;
	size_t last = (chunk->count - 1) * write->width;
	int64_t last_ordinal = ((const struct fact *)(chunk->rows + last))->ordinal;
	lane.count = last_ordinal + 1;
	if (n_expired < chunk->count) {
		struct lane_span run = { lane.count, sorted[n_expired * write->width].integer,
			                 sorted[last].integer };
		txn_put(write->txn,
		        key_with(lane_key(write->session, RECORD_RUN, chunk->lane),
		                 (uint64_t)last_ordinal, 8),
		        bytes_of(&run, sizeof(run)));
		lane.first_ts = MIN(lane.first_ts, run.first_ts);
		lane.last_ts = MAX(lane.last_ts, run.last_ts);
	}
	txn_put(write->txn, lane_key(write->session, RECORD_LANE, chunk->lane),
	        bytes_of(&lane, sizeof(lane)));
}

/* A loss is never lost, and a name that came with no time holds from whenever the session starts.
 */
static void move_up_to_horizon(const struct lane_write *write, int64_t horizon)
{
	enum fact_kind kind = lane_kind(write->chunk->lane);
	bool is_name = kind == FACT_IDENTITY || kind == FACT_OBJECT_NAME;
	for (size_t i = 0; (is_name || kind == FACT_LOSS) && i < write->chunk->count; i++) {
		int64_t *ts = &write->chunk->rows[i * write->width].integer;
		if (*ts < (is_name ? 1 : horizon))
			*ts = horizon;
	}
}

/* A file that is resumed repeats some facts. Rechecks depend on pacing, so they are all new. */
static void drop_stored_facts(struct chunk *chunk, size_t width, int64_t n_stored)
{
	struct fact *first = (struct fact *)chunk->rows;
	if (lane_kind(chunk->lane) >= FACT_RECHECK_ALL || chunk->lane == LANE_OF_TOO_LATE)
		first->ordinal = n_stored;
	if (first->ordinal >= n_stored)
		return;
	size_t repeated = MIN((size_t)(n_stored - first->ordinal), chunk->count);
	chunk->count -= repeated;
	memmove(chunk->rows, chunk->rows + repeated * width,
	        chunk->count * width * sizeof(union cell));
}

/* Returns how many it left out for being behind the horizon. */
static size_t write_facts(struct lane_writer *writer, struct txn *txn, uint32_t session,
                          int64_t horizon, struct chunk *chunk)
{
	const struct shape *shape = fact_types[lane_kind(chunk->lane)].shape;
	const struct lane_write write = { writer, txn, session, chunk, shape, shape->n_columns };
	/* A GPU does much the same each frame; a scheduler never repeats itself. */
	enum fact_kind kind = lane_kind(chunk->lane);
	writer->packer.expects_noise = kind >= FACT_SWITCH && kind <= FACT_FTRACE_COUNTER;
	struct lane_span before = { 0, INT64_MAX, 0 };
	txn_get_copy(txn, lane_key(session, RECORD_LANE, chunk->lane), &before, sizeof(before));
	drop_stored_facts(chunk, write.width, before.count);
	if (chunk->count == 0)
		return 0;
	move_up_to_horizon(&write, horizon);
	const union cell *rows = sort_rows(&write);
	size_t n_expired = kind < FACT_LOSS ? count_before(&write, rows, chunk->count, horizon) : 0;
	write_spans(&write, rows, n_expired, before);
	/* Rows that came out of order are likely to be overlapped by the next. With its last rows
	 * in a block of their own, this one need not be written again. */
	bool parts = rows != chunk->rows && !is_small(&write, chunk->count - n_expired);
	size_t end = chunk->count - (parts ? (chunk->count - n_expired) / TAIL_FRACTION : 0);
	for (size_t done = n_expired; done < chunk->count;)
		done += place_rows(&write, rows + done * write.width,
		                   (done < end ? end : chunk->count) - done, done < end);
	return n_expired;
}

static void write_loss(struct lane_writer *writer, struct txn *txn, uint32_t session,
                       int64_t horizon, size_t count)
{
	struct loss_fact loss;
	row_set_null(&loss_fact_shape, &loss);
	loss.ts = horizon;
	loss.dur = 0;
	loss.count = (int64_t)count;
	struct chunk chunk = { .lane = LANE_OF_TOO_LATE,
		               .block_rows = BLOCK_MAX_ROWS / 32,
		               .rows = (void *)&loss,
		               .count = 1 };
	loss.cause = pool_add_text(&chunk.pool, &stat_infos[STAT_events_behind_horizon].name);
	write_facts(writer, txn, session, horizon, &chunk);
	pool_done(&chunk.pool);
}

void write_batch(struct lane_writer *writer, struct txn *txn, uint32_t session, int64_t horizon,
                 struct batch *batch)
{
	size_t n_expired = 0;
	for (struct chunk *chunk = batch->facts; chunk; chunk = chunk->next)
		n_expired += write_facts(writer, txn, session, horizon, chunk);
	if (n_expired > 0)
		write_loss(writer, txn, session, horizon, n_expired);
	for (size_t i = 0; i < SHEET_COUNT; i++) {
		const struct chunk *sheet = batch->sheets[i];
		if (!sheet)
			continue;
		writer->packed.size = 0;
		rows_pack(&writer->packer, sheet_shapes[i], sheet->rows, sheet->count,
		          &writer->packed);
		txn_put(txn, key_with(record_key(session, RECORD_SHEET), i, 1),
		        buffer_bytes(&writer->packed));
	}
	for (size_t i = 0; batch->definitions && i < batch->definitions->count; i++) {
		const struct definition *definition =
			(const struct definition *)batch->definitions->rows + i;
		txn_put(txn,
		        key_with(record_key(session, RECORD_DEFINITION), (uint64_t)definition->key,
		                 8),
		        text_bytes(definition->text));
	}
}

void lane_writer_done(struct lane_writer *writer)
{
	packer_done(&writer->packer);
	block_reader_done(&writer->reader);
	buffer_done(&writer->order);
	buffer_done(&writer->sorted);
	buffer_done(&writer->old);
	buffer_done(&writer->merged);
	buffer_done(&writer->packed);
}
