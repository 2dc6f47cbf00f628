#include "pipeline/decode/output.h"

#include <stdlib.h>

#define FIRST_ROWS 8
#define MIN_BLOCK_ROWS ((size_t)1024)
#define MAX_BLOCK_ROWS ((size_t)8192)
#define MAX_BLOCK_BYTES (768 * KIB)
#define MAX_BATCH_BYTES (2 * MIB)
#define UNSETTLED_FRACTION 5
#define NO_RECHECK INT64_MAX

void output_init(struct output *output, struct sink *sink)
{
	*output = (struct output){ .sink = sink,
		                   .allowance = sink->allowance(sink),
		                   .earliest_ts = INT64_MAX,
		                   .definitions = MAP_OF(definition),
		                   .recheck_from = { NO_RECHECK, NO_RECHECK } };
	for (size_t i = 0; i < SHEET_COUNT; i++)
		output->sheets[i].shape = sheet_shapes[i];
}

struct lane *output_new_lane(struct output *output, uint32_t id)
{
	struct lane ***lanes = &output->lanes[lane_kind(id)][lane_machine(id)];
	if (!*lanes)
		*lanes = xcalloc(MAX_SOURCES, sizeof(**lanes));
	struct lane *lane = xmalloc(sizeof(*lane));
	*lane = (struct lane){ .output = output,
		               .id = id,
		               .width = fact_types[lane_kind(id)].shape->n_columns };
	return (*lanes)[lane_source(id)] = lane;
}

/* Large blocks compress best, but every busy lane holds one, here and in whoever reads them. */
static size_t block_rows(const struct lane *lane)
{
	const struct output *output = lane->output;
	size_t share =
		output->allowance.buffered / MAX(MAX(output->n_busy, output->n_busy_before), 1);
	size_t rows = MIN(share, MAX_BLOCK_BYTES) / (lane->width * sizeof(union cell));
	return MIN(MAX(rows, MIN_BLOCK_ROWS), MAX_BLOCK_ROWS);
}

static void resize(struct lane *lane, size_t rows)
{
	size_t used = (size_t)(lane->next - lane->rows);
	size_t cells = rows * lane->width;
	lane->output->buffered += (cells - (size_t)(lane->end - lane->rows)) * sizeof(union cell);
	lane->rows = xrealloc(lane->rows, cells * sizeof(union cell));
	lane->next = lane->rows + used;
	lane->end = lane->rows + cells;
}

static void move_to_batch(struct lane *lane, struct batch *batch)
{
	struct output *output = lane->output;
	size_t size = (size_t)(lane->end - lane->rows) * sizeof(union cell);
	pool_drop_shorts(&lane->pool);
	struct chunk *chunk = xmalloc(sizeof(*chunk));
	*chunk = (struct chunk){ .next = batch->facts,
		                 .lane = lane->id,
		                 .block_rows = block_rows(lane),
		                 .rows = lane->rows,
		                 .count = (size_t)(lane->next - lane->rows) / lane->width,
		                 .pool = lane->pool };
	batch->facts = chunk;
	batch->size += size + pool_size(&chunk->pool);
	output->buffered -= size;
	if (lane_kind(lane->id) < FACT_LOSS) {
		output->earliest_ts = MIN(output->earliest_ts, chunk->rows->integer);
		output->latest_ts = MAX(output->latest_ts, (lane->next - lane->width)->integer);
	}
	lane->usual_rows =
		MAX(chunk->count + chunk->count / 8, lane->usual_rows - lane->usual_rows / 4);
	lane->rows = lane->next = lane->end = NULL;
	lane->pool = (struct pool){ 0 };
}

static struct chunk *copy_rows(const struct map *map, struct batch *batch)
{
	size_t row_size = shape_row_size(map->shape);
	struct chunk *chunk = xcalloc(1, sizeof(*chunk));
	chunk->rows = xmalloc(map->count * row_size);
	chunk->count = map->count;
	void **rows = map_sorted(map);
	for (size_t i = 0; i < map->count; i++) {
		void *copy = memcpy(chunk->rows + i * map->shape->n_columns, rows[i], row_size);
		row_move_texts(map->shape, copy, &chunk->pool);
	}
	free(rows);
	batch->size += map->count * row_size + pool_size(&chunk->pool);
	return chunk;
}

/* Sheets and definitions travel with the rechecks that they cause, so no reader sees just one. */
static void add_untimed(struct output *output, struct batch *batch)
{
	for (size_t i = 0; i < SHEET_COUNT; i++) {
		if (output->sheet_changed[i])
			batch->sheets[i] = copy_rows(&output->sheets[i], batch);
		output->sheet_changed[i] = false;
	}
	if (output->definitions.count)
		batch->definitions = copy_rows(&output->definitions, batch);
	map_done(&output->definitions);
	pool_done(&output->definition_pool);
	for (size_t i = 0; i < ARRAY_SIZE(output->recheck_from); i++) {
		if (output->recheck_from[i] == NO_RECHECK)
			continue;
		struct lane *lane =
			output_lane(output, (enum fact_kind)(FACT_RECHECK_ALL + i), 0, 0);
		resize(lane, 1);
		LANE_ADD(lane, fact, output->recheck_from[i]);
		move_to_batch(lane, batch);
		output->recheck_from[i] = NO_RECHECK;
	}
}

static void ship_early(struct output *output, struct batch *batch)
{
	if (MIN(output->recheck_from[0], output->recheck_from[1]) != NO_RECHECK)
		add_untimed(output, batch);
	output->sink->write(output->sink, batch);
}

void lane_make_room(struct lane *lane)
{
	struct output *output = lane->output;
	size_t rows = (size_t)(lane->end - lane->rows) / lane->width;
	size_t limit = block_rows(lane);
	if (rows == 0) {
		*ARRAY_PUSH(output->busy, output->n_busy) = lane;
		resize(lane, MIN(lane->usual_rows + FIRST_ROWS, limit));
	} else if (rows < limit) {
		resize(lane, MIN(rows * 2, limit));
	} else {
		struct batch *batch = xcalloc(1, sizeof(*batch));
		move_to_batch(lane, batch);
		ship_early(output, batch);
		resize(lane, limit);
	}
}

void output_trim_sheets(struct output *output)
{
	if (pool_size(&output->pool) < 2 * output->trimmed_pool_size + MIB)
		return;
	struct pool kept = { 0 };
	void *row;
	for (size_t i = 0; i < SHEET_COUNT; i++)
		MAP_FOREACH(row, &output->sheets[i])
			row_move_texts(sheet_shapes[i], row, &kept);
	pool_done(&output->pool);
	output->pool = kept;
	output->trimmed_pool_size = pool_size(&kept);
}

void output_drain(struct output *output)
{
	struct batch *batch = xcalloc(1, sizeof(*batch));
	for (size_t i = 0; i < output->n_busy; i++) {
		/* In parts, so that the sink has freed most of it before the lanes fill again. */
		if (batch->size > MAX_BATCH_BYTES) {
			ship_early(output, batch);
			batch = xcalloc(1, sizeof(*batch));
		}
		move_to_batch(output->busy[i], batch);
	}
	output->n_busy_before = output->n_busy;
	output->n_busy = 0;
	add_untimed(output, batch);
	batch->drains = true;
	batch->progress = output->progress;
	/* CPUs and sequences are read in turn, so the newest stretch of time is still filling in.
	 */
	if (output->earliest_ts <= output->latest_ts)
		batch->progress.settled_ts =
			output->latest_ts -
			(output->latest_ts - output->earliest_ts) / UNSETTLED_FRACTION;
	output->latest_ts = 0;
	output->earliest_ts = INT64_MAX;
	output->sink->write(output->sink, batch);
	output->allowance = output->sink->allowance(output->sink);
}

void output_define(struct output *output, int64_t key, const struct text *text)
{
	if (text)
		map_put(&output->definitions,
		        &(struct definition){ key, pool_add_text(&output->definition_pool, text) });
}

void output_recheck(struct output *output, enum fact_kind recheck, int64_t ts)
{
	int64_t *from = &output->recheck_from[recheck - FACT_RECHECK_ALL];
	*from = MIN(*from, MAX(ts, 0));
}

void output_loss(struct output *output, enum stat_id cause, int64_t index, struct loss_fact loss)
{
	int64_t *total = output_stat(output, cause, index);
	*total = saturating_add(*total, loss.count == NULL_INT ? 1 : loss.count);
	output->progress.losses++;
	struct lane *lane = output_lane(output, FACT_LOSS, 0,
	                                output->is_ending ? LOSSES_AT_END : LOSSES_ON_THE_WAY);
	struct loss_fact *fact = LANE_ADD(lane, loss_fact, loss.ts);
	loss.ordinal = fact->ordinal;
	loss.cause = pool_add_text(&lane->pool, &stat_infos[cause].name);
	*fact = loss;
}

static void free_lanes(struct lane **lanes)
{
	for (size_t i = 0; lanes && i < MAX_SOURCES; i++) {
		if (!lanes[i])
			continue;
		free(lanes[i]->rows);
		pool_done(&lanes[i]->pool);
		free(lanes[i]);
	}
	free(lanes);
}

void output_done(struct output *output)
{
	for (size_t kind = 0; kind < FACT_KIND_COUNT; kind++)
		for (size_t machine = 0; machine < MAX_MACHINES; machine++)
			free_lanes(output->lanes[kind][machine]);
	free(output->busy);
	for (size_t i = 0; i < SHEET_COUNT; i++)
		map_done(&output->sheets[i]);
	pool_done(&output->pool);
	map_done(&output->definitions);
	pool_done(&output->definition_pool);
}
