#include "sinks/store/purge.h"

#include "pipeline/views/gpu.h"

struct purge {
	struct snapshot *snapshot;
	struct txn *txn;
	struct channel channel;
	struct buffer edits;
	int64_t deleted, unsent; /* bytes */
	size_t n_unsent;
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

/* The first cell of its key. */
static int64_t owner_of(const struct shape *shape, const struct key *key)
{
	return key_field(key, 4 + 8 * (shape->n_keys - 1), 8);
}

/* Who has an entry with the rest of some key. */
struct owners {
	int64_t hash;
	int64_t has_dead, has_living;
};
MAP_SHAPE(owners, 1);

/* An entry under a negative upid is a copy, for facts that name no process. Those come last, and go
 * once the processes that had the entry are all dead. */
static bool is_of_dead_process(const struct survivors *survivors, const struct shape *shape,
                               const struct key *key, struct map *owners_by_key)
{
	int64_t upid = owner_of(shape, key);
	bool is_dead = process_has_expired(survivors, upid);
	if (!owners_by_key)
		return is_dead;
	size_t rest = 8 * (shape->n_keys - 1);
	struct owners *owners = map_get(
		owners_by_key, KEY((int64_t)hash_bytes(bytes_of(key->data + key->size - 4 - rest, rest))));
	if (upid < 0 && upid != NULL_INT)
		return owners->has_dead && !owners->has_living;
	*(is_dead ? &owners->has_dead : &owners->has_living) = true;
	return is_dead;
}

/* Ids are not reused, so no fold will look for such an entry again. */
static bool is_orphan(const struct survivors *survivors, const struct shape *shape,
                      const struct record *version, struct map *owners_by_key)
{
	if (strcmp(shape->columns[0].name, "upid") == 0)
		return is_of_dead_process(survivors, shape, &version->key, owners_by_key);
	if (shape == &enclosing_slice_shape)
		return track_has_expired(survivors, owner_of(shape, &version->key));
	struct track track;
	struct pool pool = { 0 };
	bool is_dead = shape == &track_shape && row_unpack(shape, version->value, &track, &pool) &&
	               track_has_expired(survivors, track.id);
	pool_done(&pool);
	return is_dead;
}

/* Of the versions that the horizon's checkpoint can see, only the latest of each entry is read. */
static void purge_spilled(struct purge *purge, const struct fold *fold, size_t index,
                          const struct survivors *survivors)
{
	const struct ledger *ledger = &fold->ledgers[index];
	struct key prefix =
		key_with(view_key(purge->snapshot->session, RECORD_SPILLED, fold->view), index, 1);
	struct map owners = MAP_OF(owners);
	bool has_copies = fold->view == VIEW_GPU && index == LEDGER_OBJECT_NAMES;
	struct record next = { 0 };
	for (bool has_next = txn_next(purge->txn, prefix, &next); has_next;) {
		struct record version = next;
		has_next = txn_next(purge->txn, prefix, &next);
		bool is_superseded = has_next && is_same_spilled_entry(&version.key, &next.key) &&
		                     key_field(&next.key, 0, 4) <= ledger->spilled_in;
		if (key_field(&version.key, 0, 4) <= ledger->spilled_in &&
		    (is_superseded || bytes_size(version.value) == 0 ||
		     is_orphan(survivors, ledger->entries.shape, &version, has_copies ? &owners : NULL)))
			delete_record(purge, &version);
	}
	map_done(&owners);
}

static void purge_view(struct purge *purge, enum view_id view, const struct survivors *survivors)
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
		if (stored.fold.ledgers[i].spilled_in >= 0)
			purge_spilled(purge, &stored.fold, i, survivors);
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
	struct purge purge = { snapshot, &snapshot->derived, .channel.session = session };
	for (size_t i = 0; i < snapshot->n_lanes; i++)
		purge_lane(&purge, snapshot->lanes[i].lane);
	purge_lane(&purge, lane_id(FACT_PROCESS_START, 0, 0));
	purge_lane(&purge, lane_id(FACT_PROCESS_END, 0, 0));
	for (enum view_id view = 0; view < VIEW_COUNT; view++)
		purge_view(&purge, view, survivors);
	purge_definitions(&purge);
	purge_raw(&purge, cut->source_offset);
	/* These go last: while they are there, retention comes back for the rest. */
	delete_below(&purge, record_key(session->id, RECORD_ARRIVAL), 0, 8, cut->input_bytes + 1);
	send(&purge);
	return purge.deleted;
}
