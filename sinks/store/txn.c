#include "sinks/store/txn.h"

#include <errno.h>
#include <lmdb.h>
#include <stdlib.h>

#include "pipeline/base/hash.h"
#include "pipeline/base/time.h"

#define CHECKSUM_SIZE sizeof(uint32_t)
/* With LMDB's header and the checksum, one page. */
#define PIECE_SIZE (4 * KIB - 16 - CHECKSUM_SIZE)

/* What stands for a split value. Its checksum is inverted, which tells it from any other. */
struct stub {
	uint32_t size, checksum; /* of the whole */
};

struct joined_value {
	int64_t key_hash;
	uint8_t *data;
};
MAP_SHAPE(joined_value, 1);

static int fail(struct txn *txn, int rc, const char *action)
{
	return environment_fail(txn->environment, rc, action, txn->error);
}

int txn_begin(struct txn *txn, struct MDB_env *environment, bool writes, struct error *error)
{
	*txn = (struct txn){ .error = error,
		             .environment = environment,
		             .joined = MAP_OF(joined_value),
		             .begun_at = writes ? INT64_MAX : monotonic_ns() };
	MDB_dbi database;
	int rc = mdb_txn_begin(environment, NULL, writes ? 0 : MDB_RDONLY, &txn->txn);
	if (rc == 0)
		rc = mdb_dbi_open(txn->txn, NULL, 0, &database);
	if (rc == 0)
		rc = mdb_cursor_open(txn->txn, database, &txn->cursor);
	if (rc == 0)
		return 0;
	txn_abort(txn);
	return fail(txn, rc, writes ? "write to" : "read");
}

static void forget_joined(struct txn *txn)
{
	const struct joined_value *joined;
	MAP_FOREACH(joined, &txn->joined)
		free(joined->data);
	map_done(&txn->joined);
}

void txn_abort(struct txn *txn)
{
	if (txn->cursor)
		mdb_cursor_close(txn->cursor);
	if (txn->txn)
		mdb_txn_abort(txn->txn);
	txn->cursor = NULL;
	txn->txn = NULL;
	forget_joined(txn);
}

int txn_commit(struct txn *txn)
{
	if (txn->txn && txn->error->code == 0) {
		mdb_cursor_close(txn->cursor);
		txn->cursor = NULL;
		int rc = mdb_txn_commit(txn->txn);
		txn->txn = NULL;
		if (rc != 0)
			fail(txn, rc, "write to");
	}
	txn_abort(txn);
	return txn->error->code;
}

bool txn_damaged(struct txn *txn, const char *what)
{
	error_set(txn->error, -EBADMSG, "the store is damaged: %s cannot be read", what);
	return false;
}

bool txn_is_evicted(struct txn *txn)
{
	if (likely(!txn->txn || !environment_has_evicted(txn->environment, txn->begun_at)))
		return false;
	error_set(txn->error, -ETIMEDOUT,
	          "stopped, because the store is full and could not reuse its space while this was "
	          "reading; ask for a shorter window");
	return true;
}

static bool is_usable(struct txn *txn)
{
	return txn->txn && txn->error->code == 0 && !txn_is_evicted(txn);
}

static bool move(struct txn *txn, MDB_val *key, MDB_val *value, MDB_cursor_op operation)
{
	int rc = is_usable(txn) ? mdb_cursor_get(txn->cursor, key, value, operation) : MDB_NOTFOUND;
	if (rc != 0 && rc != MDB_NOTFOUND)
		fail(txn, rc, "read");
	return rc == 0;
}

static MDB_val val_of(struct key *key)
{
	return (MDB_val){ key->size, key->data };
}

static uint32_t checksum(struct bytes value)
{
	return (uint32_t)hash_bytes(value);
}

static struct bytes without_checksum(MDB_val stored)
{
	return bytes_of(stored.mv_data, stored.mv_size - MIN(stored.mv_size, CHECKSUM_SIZE));
}

static uint32_t stored_checksum(MDB_val stored)
{
	uint32_t sum;
	memcpy(&sum, without_checksum(stored).end, CHECKSUM_SIZE);
	return sum;
}

static bool is_stub(MDB_val stored, struct stub *stub)
{
	struct bytes value = without_checksum(stored);
	return unlikely(bytes_size(value) == sizeof(*stub)) &&
	       stored_checksum(stored) == ~checksum(value) &&
	       bytes_take_copy(&value, stub, sizeof(*stub));
}

static int64_t hash_of_key(MDB_val key)
{
	return (int64_t)hash_bytes(bytes_of(key.mv_data, key.mv_size));
}

static struct key piece_key(MDB_val key, size_t offset)
{
	struct key piece = record_key(0, RECORD_PIECE);
	memcpy(piece.data, key.mv_data, MIN(key.mv_size, session_prefix(0).size));
	return key_with(key_with(piece, (uint64_t)hash_of_key(key), 8), offset / PIECE_SIZE, 4);
}

/* Each segment has these, so a long read must not keep them all. */
static bool is_unpacked_at_once(MDB_val key)
{
	size_t type_at = session_prefix(0).size;
	uint8_t type = key.mv_size > type_at ? ((const uint8_t *)key.mv_data)[type_at] : 0;
	return type == RECORD_CHECKPOINT || type == RECORD_TALLIES || type == RECORD_PATCHES;
}

/* Returns false if it is damaged. */
static bool join(struct txn *txn, MDB_val key, struct stub stub, struct bytes *value)
{
	bool is_passing = is_unpacked_at_once(key);
	struct joined_value *joined = map_get(&txn->joined, KEY(is_passing ? 0 : hash_of_key(key)));
	if (!joined->data || is_passing) {
		free(joined->data);
		joined->data = xcalloc(1, stub.size);
		for (size_t at = 0; at < stub.size; at += PIECE_SIZE) {
			struct key wanted = piece_key(key, at);
			MDB_val piece_at = val_of(&wanted);
			MDB_val piece;
			if (move(txn, &piece_at, &piece, MDB_SET_KEY))
				memcpy(joined->data + at, piece.mv_data,
				       MIN(bytes_size(without_checksum(piece)), stub.size - at));
		}
	}
	*value = bytes_of(joined->data, stub.size);
	return checksum(*value) == stub.checksum;
}

static bool take_value(struct txn *txn, MDB_val key, MDB_val stored, struct bytes *value)
{
	struct stub stub;
	if (is_stub(stored, &stub))
		return join(txn, key, stub, value);
	*value = without_checksum(stored);
	return stored.mv_size >= CHECKSUM_SIZE && checksum(*value) == stored_checksum(stored);
}

static void take_unchecked(struct txn *txn, MDB_val stored, struct record *record)
{
	struct stub stub;
	record->value = without_checksum(stored);
	if (is_stub(stored, &stub))
		join(txn, val_of(&record->key), stub, &record->value);
}

static bool verify(struct txn *txn, MDB_val key, MDB_val stored, struct bytes *value)
{
	return take_value(txn, key, stored, value) || txn_damaged(txn, "a record");
}

bool txn_get(struct txn *txn, struct key key, struct bytes *value)
{
	MDB_val wanted = val_of(&key);
	MDB_val stored;
	return move(txn, &wanted, &stored, MDB_SET_KEY) && verify(txn, val_of(&key), stored, value);
}

bool txn_get_copy(struct txn *txn, struct key key, void *value, size_t size)
{
	struct bytes stored;
	return txn_get(txn, key, &stored) &&
	       (bytes_take_copy(&stored, value, size) || txn_damaged(txn, "a record"));
}

static bool has_prefix(MDB_val key, const struct key *prefix, size_t size)
{
	return key.mv_size >= size && memcmp(key.mv_data, prefix->data, size) == 0;
}

static bool take_key(struct txn *txn, MDB_val key, struct record *record)
{
	if (key.mv_size >= sizeof(record->key.data))
		return txn_damaged(txn, "a key");
	record->key.size = key.mv_size;
	memcpy(record->key.data, key.mv_data, key.mv_size);
	return true;
}

static bool take_record(struct txn *txn, MDB_val key, MDB_val value, struct record *record)
{
	return take_key(txn, key, record) &&
	       verify(txn, val_of(&record->key), value, &record->value);
}

bool txn_seek(struct txn *txn, struct key from, size_t prefix_size, struct record *record)
{
	MDB_val key = val_of(&from);
	MDB_val value;
	return move(txn, &key, &value, MDB_SET_RANGE) && has_prefix(key, &from, prefix_size) &&
	       take_record(txn, key, value, record);
}

static bool step_back(struct txn *txn, struct key from, size_t prefix_size, struct record *record,
                      MDB_val *value)
{
	MDB_val key = val_of(&from);
	bool has_later = move(txn, &key, value, MDB_SET_RANGE);
	return move(txn, &key, value, has_later ? MDB_PREV : MDB_LAST) &&
	       has_prefix(key, &from, prefix_size) && take_key(txn, key, record);
}

bool txn_seek_back(struct txn *txn, struct key from, size_t prefix_size, struct record *record)
{
	MDB_val value;
	return step_back(txn, from, prefix_size, record, &value) &&
	       verify(txn, val_of(&record->key), value, &record->value);
}

bool txn_seek_back_unchecked(struct txn *txn, struct key from, size_t prefix_size,
                             struct record *record)
{
	MDB_val value;
	if (!step_back(txn, from, prefix_size, record, &value))
		return false;
	take_unchecked(txn, value, record);
	return true;
}

bool txn_last(struct txn *txn, struct key prefix, struct record *record)
{
	/* No field that follows a prefix has all its bits set. */
	return txn_seek_back(txn, key_with(prefix, UINT64_MAX, 8), prefix.size, record);
}

bool txn_next(struct txn *txn, struct key prefix, struct record *record)
{
	return txn_seek(txn, record->key.size ? key_with(record->key, 0, 1) : prefix, prefix.size,
	                record);
}

static bool step(struct txn *txn, struct key prefix, struct record *record, MDB_val *value)
{
	struct key from = record->key.size || !prefix.size ? key_with(record->key, 0, 1) : prefix;
	MDB_val key = val_of(&from);
	return move(txn, &key, value, MDB_SET_RANGE) && has_prefix(key, &prefix, prefix.size) &&
	       take_key(txn, key, record);
}

bool txn_next_checked(struct txn *txn, struct key prefix, struct record *record, bool *is_intact)
{
	MDB_val value;
	if (!step(txn, prefix, record, &value))
		return false;
	*is_intact = take_value(txn, val_of(&record->key), value, &record->value);
	return true;
}

bool txn_next_unchecked(struct txn *txn, struct key prefix, struct record *record)
{
	MDB_val value;
	if (!step(txn, prefix, record, &value))
		return false;
	take_unchecked(txn, value, record);
	return true;
}

static void delete_here(struct txn *txn, MDB_val key, MDB_val value)
{
	txn->growth -= (int64_t)(key.mv_size + value.mv_size);
	int rc = mdb_cursor_del(txn->cursor, 0);
	if (rc != 0)
		fail(txn, rc, "write to");
}

void txn_delete(struct txn *txn, struct key key)
{
	MDB_val wanted = val_of(&key);
	MDB_val value;
	struct stub stub;
	if (!move(txn, &wanted, &value, MDB_SET_KEY))
		return;
	bool is_split = is_stub(value, &stub);
	delete_here(txn, wanted, value);
	for (size_t at = 0; is_split && at < stub.size; at += PIECE_SIZE)
		txn_delete(txn, piece_key(val_of(&key), at));
	forget_joined(txn);
}

bool txn_delete_some(struct txn *txn, struct key prefix)
{
	int64_t least_growth = txn->growth - (int64_t)MAX_DELETED_BYTES;
	for (size_t count = 0; count < MAX_DELETED_RECORDS && txn->growth > least_growth; count++) {
		MDB_val key = val_of(&prefix);
		MDB_val value;
		if (!move(txn, &key, &value, MDB_SET_RANGE) ||
		    !has_prefix(key, &prefix, prefix.size))
			return true;
		delete_here(txn, key, value);
	}
	return false;
}

static void put(struct txn *txn, struct key key, struct bytes value, uint32_t sum)
{
	MDB_val wanted = val_of(&key);
	MDB_val stored;
	if (!is_usable(txn))
		return;
	size_t size = bytes_size(value);
	stored = (MDB_val){ size + CHECKSUM_SIZE, NULL };
	int rc = mdb_cursor_put(txn->cursor, &wanted, &stored, MDB_RESERVE);
	if (rc != 0) {
		fail(txn, rc, "write to");
		return;
	}
	memcpy(mempcpy(stored.mv_data, value.at, size), &sum, CHECKSUM_SIZE);
	txn->growth += (int64_t)(key.size + stored.mv_size);
	/* A large value takes whole pages, and a small one may split a page. */
	txn->written += key.size + stored.mv_size + (size == PIECE_SIZE ? 0 : 2 * KIB);
}

void txn_put(struct txn *txn, struct key key, struct bytes value)
{
	MDB_val wanted = val_of(&key);
	MDB_val stored;
	struct stub stub;
	bool exists = move(txn, &wanted, &stored, MDB_SET);
	if (exists && is_stub(stored, &stub))
		txn_delete(txn, key);
	else if (exists)
		txn->growth -= (int64_t)(key.size + stored.mv_size);
	if (likely(!txn->splits || bytes_size(value) <= PIECE_SIZE)) {
		put(txn, key, value, checksum(value));
		return;
	}
	stub = (struct stub){ (uint32_t)bytes_size(value), checksum(value) };
	for (size_t at = 0; at < stub.size; at += PIECE_SIZE) {
		struct bytes piece = bytes_of(value.at + at, MIN(stub.size - at, PIECE_SIZE));
		put(txn, piece_key(val_of(&key), at), piece, checksum(piece));
	}
	value = bytes_of(&stub, sizeof(stub));
	put(txn, key, value, ~checksum(value));
}
