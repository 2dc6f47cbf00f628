/* What is lost is recorded before it is deleted, so a crash in between can only repeat the record.
 */
#include <stdlib.h>

#include "pipeline/model/stats.h"
#include "pipeline/views/losses.h"
#include "sinks/store/snapshot.h"
#include "sinks/store/verify.h"

#define LOSS_BLOCK_ROWS 1024

struct repair {
	struct session *session;
	struct txn txn;
	struct horizon horizon;
	struct buffer losses;
	struct buffer edits;
	int64_t changed_from; /* the earliest time whose facts are different now */
	bool sweeps_afresh;
};

/* Steps through the keys alone. */
static bool next_key(struct repair *repair, struct key prefix, struct record *record)
{
	return txn_next_unchecked(&repair->txn, prefix, record);
}

static bool is_behind_horizon(const struct repair *repair, const struct key *key)
{
	unsigned view = key->data[record_key(0, RECORD_SEGMENT).size];
	size_t after_segment =
		key_type(key) == RECORD_SPILLED ? 4 : key_type(key) == RECORD_SPILL_FILTER;
	return view < VIEW_COUNT &&
	       key_field(key, after_segment, 4) < repair->horizon.first_segments[view];
}

/* All that the segments' journals would undo, without trusting them. */
static void forget_sweeps(struct repair *repair)
{
	static const enum record_type of_segments[] = { RECORD_SEGMENT,     RECORD_CHECKPOINT,
		                                        RECORD_TALLIES,     RECORD_JOURNAL,
		                                        RECORD_PATCHES,     RECORD_SPILLED,
		                                        RECORD_SPILL_FILTER };
	uint32_t id = repair->session->id;
	const struct key prefixes[] = {
		record_key(id, RECORD_SWEPT),
		lane_key(id, RECORD_BLOCK, lane_id(FACT_PROCESS_START, 0, 0)),
		lane_key(id, RECORD_RUN, lane_id(FACT_PROCESS_START, 0, 0)),
		lane_key(id, RECORD_BLOCK, lane_id(FACT_PROCESS_END, 0, 0)),
		lane_key(id, RECORD_RUN, lane_id(FACT_PROCESS_END, 0, 0)),
	};
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		for (struct record record = { 0 }; next_key(repair, prefixes[i], &record);)
			edits_delete(&repair->edits, key_bytes(&record.key));
	for (size_t i = 0; i < ARRAY_SIZE(of_segments); i++)
		for (struct record record = { 0 };
		     next_key(repair, record_key(id, of_segments[i]), &record);)
			if (!is_behind_horizon(repair, &record.key))
				edits_delete(&repair->edits, key_bytes(&record.key));
}

/* A span only has to hold its facts, so one that is too wide costs nothing but time. */
static struct lane_span span_up_to(const struct key *run)
{
	return (struct lane_span){ key_field(run, 0, 8) + 1, 0, INT64_MAX };
}

static struct lane_span span_of_lane(struct repair *repair, uint32_t lane)
{
	struct lane_span all = { 0, INT64_MAX, 0 };
	struct key runs = lane_key(repair->session->id, RECORD_RUN, lane);
	bool is_intact;
	for (struct record run = { 0 }; txn_next_checked(&repair->txn, runs, &run, &is_intact);) {
		struct lane_span span = span_up_to(&run.key);
		if (is_intact)
			bytes_take_copy(&run.value, &span, sizeof(span));
		all = (struct lane_span){ span.count, MIN(all.first_ts, span.first_ts),
			                  MAX(all.last_ts, span.last_ts) };
	}
	return all;
}

static struct lane_span stored_span(struct repair *repair, const struct record *lane,
                                    bool is_intact)
{
	struct lane_span span;
	struct bytes value = lane->value;
	return is_intact && bytes_take_copy(&value, &span, sizeof(span))
	               ? span
	               : span_of_lane(repair, key_lane(&lane->key));
}

static int64_t last_event_ts(struct repair *repair)
{
	struct key lanes = record_key(repair->session->id, RECORD_LANE);
	int64_t last = 0;
	bool is_intact;
	for (struct record lane = { 0 }; txn_next_checked(&repair->txn, lanes, &lane, &is_intact);)
		last = MAX(last, stored_span(repair, &lane, is_intact).last_ts);
	return last;
}

/* What has no time of its own may have mattered at any. */
static void add_loss(struct repair *repair, const struct damage *damage)
{
	bool is_timed = damage->from != NULL_INT;
	struct loss_fact loss;
	row_set_null(&loss_fact_shape, &loss);
	loss.ts = MAX(is_timed ? damage->from : 0, repair->horizon.ts);
	loss.dur = MAX((is_timed ? damage->to : last_event_ts(repair)) - loss.ts, 0);
	loss.size = damage->size;
	if (is_timed) {
		uint32_t lane = key_lane(&damage->key);
		enum fact_kind kind = lane_kind(lane);
		loss.machine = lane_machine(lane);
		if (kind >= FACT_SWITCH && kind <= FACT_FTRACE_COUNTER)
			loss.cpu = lane_source(lane);
	}
	buffer_append(&repair->losses, &loss, sizeof(loss));
	repair->changed_from = MIN(repair->changed_from, loss.ts);
}

static void plan(struct repair *repair, struct damage *damage)
{
	enum record_type type = key_type(&damage->key);
	/* What stood at the horizon came from facts that are gone. */
	if ((type == RECORD_SPILLED || type == RECORD_SPILL_FILTER || type == RECORD_PATCHES) &&
	    is_behind_horizon(repair, &damage->key))
		damage->remedy = REMEDY_LOSS;
	if (damage->remedy == REMEDY_LOSS)
		add_loss(repair, damage);
	if (damage->remedy == REMEDY_NONE)
		return;
	if (type == RECORD_LANE || type == RECORD_RUN) {
		struct lane_span span = type == RECORD_RUN
		                                ? span_up_to(&damage->key)
		                                : span_of_lane(repair, key_lane(&damage->key));
		edits_put(&repair->edits, damage->key, bytes_of(&span, sizeof(span)));
	} else if (type != RECORD_SESSION) {
		edits_delete(&repair->edits, key_bytes(&damage->key));
		repair->sweeps_afresh |= damage->remedy == REMEDY_REBUILD;
	}
}

static void add_chunk(struct batch *batch, uint32_t lane, struct buffer *rows)
{
	struct chunk *chunk = xmalloc(sizeof(*chunk));
	size_t row_size = shape_row_size(fact_types[lane_kind(lane)].shape);
	*chunk = (struct chunk){ .next = batch->facts,
		                 .lane = lane,
		                 .block_rows = LOSS_BLOCK_ROWS,
		                 .rows = (void *)rows->data,
		                 .count = rows->size / row_size };
	batch->facts = chunk;
	*rows = (struct buffer){ 0 };
}

/* With a recheck, so that the views are swept again without what was lost. */
static struct batch *batch_of_losses(struct repair *repair)
{
	struct batch *batch = xcalloc(1, sizeof(*batch));
	struct buffer recheck = { 0 };
	buffer_append(&recheck, &(struct fact){ repair->changed_from, 0 }, sizeof(struct fact));
	add_chunk(batch, lane_id(FACT_RECHECK_ALL, 0, MAX_SOURCES - 1), &recheck);
	add_chunk(batch, LANE_OF_DAMAGE, &repair->losses);
	struct chunk *chunk = batch->facts;
	struct record lane = { 0 };
	bool is_intact;
	int64_t ordinal = 0;
	if (txn_next_checked(&repair->txn, lane_key(repair->session->id, RECORD_LANE, chunk->lane),
	                     &lane, &is_intact))
		ordinal = stored_span(repair, &lane, is_intact).count;
	for (size_t i = 0; i < chunk->count; i++) {
		struct loss_fact *loss = (struct loss_fact *)chunk->rows + i;
		loss->ordinal = ordinal++;
		loss->cause =
			pool_add_text(&chunk->pool, &stat_infos[STAT_stored_data_damaged].name);
	}
	return batch;
}

static bool is_in_own_lane(const struct damage *damage)
{
	enum record_type type = key_type(&damage->key);
	return (type == RECORD_BLOCK || type == RECORD_RUN || type == RECORD_LANE) &&
	       lane_source(key_lane(&damage->key)) == lane_source(LANE_OF_DAMAGE) &&
	       lane_kind(key_lane(&damage->key)) >= FACT_LOSS;
}

static void apply(struct session *session, struct damage *damages, size_t count,
                  struct error *error)
{
	struct repair repair = { .session = session, .changed_from = INT64_MAX };
	struct channel channel = { .session = session };
	bool is_in_own_way = false;
	txn_begin(&repair.txn, session->store->environment, false, error);
	repair.horizon = load_horizon(&repair.txn, session->id);
	for (size_t i = 0; i < count; i++) {
		plan(&repair, &damages[i]);
		is_in_own_way |= is_in_own_lane(&damages[i]);
	}
	if (repair.sweeps_afresh)
		forget_sweeps(&repair);
	struct batch *batch = repair.losses.size ? batch_of_losses(&repair) : NULL;
	txn_abort(&repair.txn);
	if (error->code < 0) {
		batch_free(batch);
		buffer_done(&repair.edits);
		return;
	}
	session->is_settled = false;
	session->times_reopened++;
	/* The writer cannot add to a lane that is itself damaged. */
	if (is_in_own_way)
		channel_write_edits(&channel, &repair.edits);
	if (batch)
		channel_write_batch(&channel, batch);
	channel_write_edits(&channel, &repair.edits);
	channel_sync(&channel, error);
}

/* Any write to a session stores its record, which is also in memory. */
static void save_sessions(struct store *store, struct error *error)
{
	size_t count;
	struct session **sessions = store_list_sessions(store, &count);
	for (size_t i = 0; i < count; i++) {
		session_save(sessions[i], error);
		session_release(sessions[i]);
	}
	free(sessions);
}

int session_repair(struct session *session, struct verification *verification, struct error *error)
{
	size_t first = verification->n_damages;
	pthread_mutex_lock(&session->sweep_lock);
	if (session->id != CATALOG)
		channel_sync(&session->sweeps, &(struct error){ 0 });
	bool is_damaged = session_verify(session, verification, error) == 0 &&
	                  verification->n_damages > first;
	if (is_damaged && !session->is_removed)
		apply(session, verification->damages + first, verification->n_damages - first,
		      error);
	pthread_mutex_unlock(&session->sweep_lock);
	if (is_damaged && session->id == CATALOG)
		save_sessions(session->store, error);
	return error->code;
}
