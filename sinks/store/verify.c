#include "sinks/store/verify.h"

#include <errno.h>

#include "sinks/store/block.h"

#define BYTES_PER_TRANSACTION ((int64_t)(16 * MIB))
#define ROWS_AT_A_TIME 256

struct check {
	struct verification *verification;
	struct packer packer;
	struct block_reader reader;
	struct key previous;
};

static const struct record_kind {
	enum record_type type;
	enum remedy remedy;
	const char *what;
} record_kinds[] = {
	{ RECORD_BLOCK, REMEDY_LOSS, "block" },
	{ RECORD_SHEET, REMEDY_LOSS, "sheet" },
	{ RECORD_DEFINITION, REMEDY_LOSS, "interned string" },
	{ RECORD_LANE, REMEDY_REBUILD, "lane" },
	{ RECORD_RUN, REMEDY_REBUILD, "run" },
	{ RECORD_SESSION, REMEDY_REBUILD, "session" },
	{ RECORD_LAST_ID, REMEDY_DELETE, "last id" },
	{ RECORD_SWEPT, REMEDY_REBUILD, "sweep marker" },
	{ RECORD_SEGMENT, REMEDY_REBUILD, "segment" },
	{ RECORD_CHECKPOINT, REMEDY_REBUILD, "checkpoint" },
	{ RECORD_TALLIES, REMEDY_REBUILD, "tallies" },
	{ RECORD_JOURNAL, REMEDY_REBUILD, "journal" },
	{ RECORD_PATCHES, REMEDY_REBUILD, "patches" },
	{ RECORD_SPILLED, REMEDY_REBUILD, "ledger entry" },
	{ RECORD_SPILL_FILTER, REMEDY_REBUILD, "ledger filter" },
	{ RECORD_PIECE, REMEDY_DELETE, "piece of another record" },
	{ RECORD_CARRIED, REMEDY_LOSS, "carried rows" },
	{ RECORD_RAW, REMEDY_DELETE, "raw bytes" },
	{ RECORD_COVERAGE, REMEDY_DELETE, "input hash" },
	{ RECORD_ARRIVAL, REMEDY_DELETE, "arrival time" },
	{ RECORD_DEFINED, REMEDY_DELETE, "arrival time" },
	{ RECORD_MEMO, REMEDY_DELETE, "memo" },
	{ RECORD_FORMAT, REMEDY_NONE, "format" },
	{ RECORD_HORIZON, REMEDY_NONE, "horizon" },
	{ RECORD_PAST, REMEDY_NONE, "state at the horizon" },
	{ RECORD_PAST_STATE, REMEDY_NONE, "state at the horizon" },
};

static const struct record_kind *kind_of(const struct key *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(record_kinds); i++)
		if (key->size > session_prefix(0).size && key_type(key) == record_kinds[i].type)
			return &record_kinds[i];
	return NULL;
}

static bool is_block(const struct key *key)
{
	return key->size == block_key(0, 0, 0, 0).size && key_type(key) == RECORD_BLOCK &&
	       lane_kind(key_lane(key)) < FACT_KIND_COUNT;
}

/* Its facts must be in order, and end where its key says. */
static bool is_sound_block(struct check *check, const struct record *record)
{
	const struct shape *shape = fact_types[lane_kind(key_lane(&record->key))].shape;
	struct pool pool = { 0 };
	union cell rows[ROWS_AT_A_TIME * SHAPE_MAX_COLUMNS];
	struct fact last = { 0, -1 };
	bool is_sound = block_open(&check->reader, &check->packer, shape, shape->n_columns,
	                           record->value, &pool, NULL);
	for (size_t count;
	     is_sound && (count = block_read(&check->reader, rows, ROWS_AT_A_TIME));) {
		for (size_t i = 0; i < count; i++) {
			const struct fact *fact = (const void *)(rows + i * shape->n_columns);
			is_sound &= fact->ts >= last.ts;
			last = *fact;
		}
	}
	pool_done(&pool);
	return is_sound && last.ts == key_field(&record->key, 8, 8) &&
	       last.ordinal == key_field(&record->key, 0, 8);
}

/* A block's facts come after those of the one before it. */
static void place_block(struct txn *txn, const struct key *previous, struct damage *damage)
{
	uint32_t lane = key_lane(&damage->key);
	struct key of_lane = lane_key(key_session(&damage->key), RECORD_LANE, lane);
	struct lane_span span = { 0 };
	struct record record = { 0 };
	bool is_intact = false;
	if (txn_next_checked(txn, of_lane, &record, &is_intact) && is_intact)
		bytes_take_copy(&record.value, &span, sizeof(span));
	bool follows = is_block(previous) && key_lane(previous) == lane;
	damage->to = MAX(key_field(&damage->key, 8, 8), 0);
	damage->from = MAX(MIN(follows ? key_field(previous, 8, 8) : span.first_ts, damage->to), 0);
}

static void check_record(struct check *check, struct txn *txn, const struct record *record,
                         bool is_intact)
{
	struct verification *verification = check->verification;
	const struct record_kind *kind = kind_of(&record->key);
	verification->n_records++;
	verification->n_bytes += (int64_t)(record->key.size + bytes_size(record->value));
	if (is_intact && kind && kind->type == RECORD_BLOCK && verification->unpacks_blocks)
		is_intact = is_block(&record->key) && is_sound_block(check, record);
	if (is_intact)
		return;
	struct damage *damage = ARRAY_PUSH(verification->damages, verification->n_damages);
	*damage = (struct damage){ .key = record->key,
		                   .what = kind ? kind->what : "record",
		                   .size = (int64_t)bytes_size(record->value),
		                   .from = NULL_INT,
		                   .to = NULL_INT,
		                   .remedy = kind ? kind->remedy : REMEDY_DELETE };
	if (!is_block(&record->key))
		return;
	place_block(txn, &check->previous, damage);
	enum fact_kind facts = lane_kind(key_lane(&record->key));
	if (KIND_BIT(facts) & DERIVED_KINDS || facts >= FACT_RECHECK_ALL)
		damage->remedy = REMEDY_REBUILD;
}

static bool comes_after(const struct key *key, const struct key *previous)
{
	int order = memcmp(key->data, previous->data, MIN(key->size, previous->size));
	return order ? order > 0 : key->size > previous->size;
}

/* Returns whether there is more. */
static bool check_some(struct check *check, struct txn *txn, uint32_t session)
{
	int64_t until = check->verification->n_bytes + BYTES_PER_TRANSACTION;
	struct record record = { .key = check->previous };
	bool is_intact;
	while (check->verification->n_bytes < until) {
		if (!txn_next_checked(txn, session_prefix(session), &record, &is_intact))
			return false;
		if (!comes_after(&record.key, &check->previous))
			return txn_damaged(txn, "the order of its keys");
		check_record(check, txn, &record, is_intact);
		check->previous = record.key;
	}
	return true;
}

int session_verify(struct session *session, struct verification *verification, struct error *error)
{
	struct check check = { .verification = verification };
	for (bool has_more = true; has_more && error->code == 0;) {
		struct txn txn;
		txn_begin(&txn, session->store->environment, false, error);
		has_more = check_some(&check, &txn, session->id);
		txn_abort(&txn);
		if (*verification->cancelled)
			error_set(error, -ECANCELED, "cancelled");
		if (verification->on_progress)
			verification->on_progress(verification);
	}
	block_reader_done(&check.reader);
	packer_done(&check.packer);
	return error->code;
}
