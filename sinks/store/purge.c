#include "sinks/store/purge.h"

#include "pipeline/base/hash.h"
#include "pipeline/views/gpu.h"
#include "sinks/store/spill.h"

struct purge {
	struct snapshot *snapshot;
	struct txn *txn;
	struct channel channel;
	struct buffer edits;
	int64_t deleted, unsent; /* bytes */
	size_t n_unsent;
	const struct survivors *survivors;
	const struct shape *shape; /* of the ledger that is being purged */
	struct map orphaned;
};

static void send(struct purge *purge)
{
	if (purge->n_unsent == 0)
		return;
	channel_write_edits(&purge->channel, &purge->edits);
	if (channel_sync(&purge->channel, purge->snapshot->error) == 0)
		purge->deleted += purge->unsent;
	purge->unsent = 0;
	purge->n_unsent = 0;
}

static void delete_record(struct purge *purge, const struct record *record)
{
	edits_delete(&purge->edits, key_bytes(&record->key));
	purge->unsent += (int64_t)(record->key.size + bytes_size(record->value));
	if (++purge->n_unsent >= MAX_DELETED_RECORDS || purge->unsent >= (int64_t)MAX_DELETED_BYTES)
		send(purge);
}

/* The leading records whose key has less than `limit` in that field. */
static void delete_below(struct purge *purge, struct key prefix, size_t from_end, size_t size,
                         int64_t limit)
{
	struct record record = { 0 };
	while (txn_next_unchecked(purge->txn, prefix, &record) &&
	       key_field(&record.key, from_end, size) < limit)
		delete_record(purge, &record);
}

static void purge_lane(struct purge *purge, uint32_t lane)
{
	uint32_t session = purge->snapshot->session;
	int64_t horizon = purge->snapshot->horizon.ts;
	struct key blocks = lane_key(session, RECORD_BLOCK, lane);
	struct record record = { 0 };
	int64_t limit = horizon;
	/* The latest reading of the clocks before the horizon says what time it was there. */
	if (lane_kind(lane) == FACT_CLOCK &&
	    txn_seek_back(purge->txn, block_key(session, lane, horizon, 0), blocks.size, &record))
		limit = key_field(&record.key, 8, 8);
	delete_below(purge, blocks, 8, 8, limit);

	struct lane_span run;
	record = (struct record){ 0 };
	while (txn_next_unchecked(purge->txn, lane_key(session, RECORD_RUN, lane), &record) &&
	       bytes_take_copy(&(struct bytes){ record.value.at, record.value.end }, &run,
	                       sizeof(run)) &&
	       run.first_ts < horizon)
		if (run.last_ts < horizon)
			delete_record(purge, &record);
}

static void purge_patches(struct purge *purge, enum view_id view)
{
	struct key prefix = view_key(purge->snapshot->session, RECORD_PATCHES, view);
	for (struct record record = { 0 }; txn_next_unchecked(purge->txn, prefix, &record);) {
		if (key_field(&record.key, 0, 4) < purge->snapshot->horizon.first_segments[view])
			delete_record(purge, &record);
		else /* on to the next page */
			memset(record.key.data + record.key.size - 4, 0xff, 4);
	}
}

/* The rest of a key that a dead process had. */
struct orphaned_key {
	int64_t hash;
	int64_t has_living_owner;
};
MAP_SHAPE(orphaned_key, 1);

static int64_t hash_rest_of_key(const struct purge *purge, const int64_t *entry)
{
	return (int64_t)hash_words(entry + 1, purge->shape->n_keys - 1);
}

/* An entry under a negative upid is a copy, for facts that name no process. */
static bool is_copy(int64_t upid)
{
	return upid < 0 && upid != NULL_INT;
}

static void note_if_dead(void *context, const void *entry)
{
	struct purge *purge = context;
	int64_t upid = *(const int64_t *)entry;
	if (process_has_expired(purge->survivors, upid))
		map_get(&purge->orphaned, KEY(hash_rest_of_key(purge, entry)));
}

static void note_if_living(void *context, const void *entry)
{
	struct purge *purge = context;
	int64_t upid = *(const int64_t *)entry;
	struct orphaned_key *key = map_find(&purge->orphaned, KEY(hash_rest_of_key(purge, entry)));
	if (key && !is_copy(upid) && !process_has_expired(purge->survivors, upid))
		key->has_living_owner = true;
}

/* Ids are not reused, so no fold will look for such an entry again. A copy goes once the processes
 * that had the entry are all dead. */
static bool is_orphan(void *context, const struct shape *shape, const void *entry)
{
	struct purge *purge = context;
	int64_t first_cell = *(const int64_t *)entry;
	if (shape == &enclosing_slice_shape)
		return track_has_expired(purge->survivors, first_cell);
	if (shape == &track_shape)
		return track_has_expired(purge->survivors, ((const struct track *)entry)->id);
	if (strcmp(shape->columns[0].name, "upid") != 0)
		return false;
	if (!is_copy(first_cell))
		return process_has_expired(purge->survivors, first_cell);
	const struct orphaned_key *key =
		map_find(&purge->orphaned, KEY(hash_rest_of_key(purge, entry)));
	return key && !key->has_living_owner;
}

static void edit_spilled(void *context, struct key key, struct bytes value)
{
	struct purge *purge = context;
	struct record old = { key, bytes_of("", 0) };
	txn_get(purge->txn, key, &old.value);
	if (bytes_size(value) == 0) {
		delete_record(purge, &old);
		return;
	}
	edits_put(&purge->edits, key, value);
	purge->unsent += (int64_t)(bytes_size(old.value) - bytes_size(value));
	if (++purge->n_unsent >= MAX_DELETED_RECORDS)
		send(purge);
}

static void purge_spilled(struct purge *purge, const struct fold *fold, size_t ledger)
{
	struct spills spills = spills_of(purge->snapshot, fold, ledger);
	purge->shape = fold->ledgers[ledger].entries.shape;
	purge->orphaned = MAP_OF(orphaned_key);
	const atomic_bool *cancelled = &purge->channel.session->store->is_closing;
	if (fold->view == VIEW_GPU && ledger == LEDGER_OBJECT_NAMES)
		spill_visit(&spills, purge->shape, 0, note_if_dead, purge, cancelled);
	if (purge->orphaned.count > 0)
		spill_visit(&spills, purge->shape, 0, note_if_living, purge, cancelled);
	spill_purge(&spills, purge->shape, is_orphan, (struct spill_editor){ edit_spilled, purge });
	map_done(&purge->orphaned);
}

static void purge_view(struct purge *purge, enum view_id view)
{
	static const enum record_type of_segments[] = { RECORD_SEGMENT, RECORD_CHECKPOINT,
		                                        RECORD_TALLIES, RECORD_JOURNAL };
	int64_t first = purge->snapshot->horizon.first_segments[view];
	for (size_t i = 0; i < ARRAY_SIZE(of_segments); i++)
		delete_below(purge, view_key(purge->snapshot->session, of_segments[i], view), 0, 4,
		             first);
	purge_patches(purge, view);
	struct stored_fold stored;
	restore_fold(&stored, purge->snapshot, view, first, SWEEP);
	for (size_t i = 0; i < stored.fold.n_ledgers; i++)
		purge_spilled(purge, &stored.fold, i);
	fold_done(&stored.fold);
}

static void purge_definitions(struct purge *purge)
{
	uint32_t session = purge->snapshot->session;
	struct record defined = { 0 };
	while (txn_next(purge->txn, record_key(session, RECORD_DEFINED), &defined) &&
	       key_field(&defined.key, 8, 8) < purge->snapshot->horizon.ts) {
		struct record definition = { key_with(record_key(session, RECORD_DEFINITION),
			                              (uint64_t)key_field(&defined.key, 0, 8), 8),
			                     bytes_of("", 0) };
		if (txn_get(purge->txn, definition.key, &definition.value))
			delete_record(purge, &definition);
		delete_record(purge, &defined);
	}
}

static void purge_raw(struct purge *purge, int64_t offset)
{
	struct key prefix = record_key(purge->snapshot->session, RECORD_RAW);
	struct record piece = { 0 };
	while (txn_next_unchecked(purge->txn, prefix, &piece) &&
	       key_field(&piece.key, 4, 8) + key_field(&piece.key, 0, 4) <= offset)
		delete_record(purge, &piece);
}

int64_t purge_session(struct session *session, struct snapshot *snapshot, const struct cut *cut,
                      const struct survivors *survivors)
{
	struct purge purge = { snapshot, &snapshot->derived, .channel.session = session,
		               .survivors = survivors };
	for (size_t i = 0; i < snapshot->n_lanes; i++)
		purge_lane(&purge, snapshot->lanes[i].lane);
	purge_lane(&purge, lane_id(FACT_PROCESS_START, 0, 0));
	purge_lane(&purge, lane_id(FACT_PROCESS_END, 0, 0));
	for (enum view_id view = 0; view < VIEW_COUNT; view++)
		purge_view(&purge, view);
	purge_definitions(&purge);
	purge_raw(&purge, cut->source_offset);
	/* These go last: while they are there, retention comes back for the rest. */
	delete_below(&purge, record_key(session->id, RECORD_ARRIVAL), 0, 8, cut->input_bytes + 1);
	send(&purge);
	return purge.deleted;
}
