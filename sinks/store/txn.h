/* An LMDB transaction. It keeps its first failure, after which lookups find nothing and writes do
 * nothing, so callers check once at the end. */
#pragma once

#include "pipeline/base/map.h"
#include "sinks/store/environment.h"
#include "sinks/store/keys.h"

struct txn {
	struct MDB_txn *txn; /* NULL unless begun */
	struct MDB_cursor *cursor;
	struct error *error;
	struct MDB_env *environment;
	int64_t begun_at;  /* monotonic; INT64_MAX if it writes */
	size_t written;    /* roughly, the bytes that it holds in memory */
	int64_t growth;    /* bytes put less bytes deleted */
	bool splits;       /* large values that it puts, so that any free pages will do for them */
	struct map joined; /* the split values that it has read and may still lend */
};

/* A commit lists the pages that it frees in one value, which must find room in a full store. */
#define MAX_DELETED_BYTES (8 * MIB)
#define MAX_DELETED_RECORDS 4096

/* Only the writer's thread may begin one that writes. */
int txn_begin(struct txn *txn, struct MDB_env *environment, bool writes, struct error *error);
int txn_commit(struct txn *txn);
/* Does nothing unless it is under way. */
void txn_abort(struct txn *txn);
/* Fails a read that has kept the sources waiting too long. Each step checks this too. */
bool txn_is_evicted(struct txn *txn);

/* Values are borrowed until the transaction writes or ends; a checkpoint, tallies or patches only
 * until the next of those is read. */
struct record {
	struct key key;
	struct bytes value;
};

bool txn_get(struct txn *txn, struct key key, struct bytes *value);
/* For a value that is a struct. */
bool txn_get_copy(struct txn *txn, struct key key, void *value, size_t size);
/* Among the keys that share from's first `prefix_size` bytes: the first at or after it. */
bool txn_seek(struct txn *txn, struct key from, size_t prefix_size, struct record *record);
/* The last before it. */
bool txn_seek_back(struct txn *txn, struct key from, size_t prefix_size, struct record *record);
/* Likewise, without reading the value to check it. */
bool txn_seek_back_unchecked(struct txn *txn, struct key from, size_t prefix_size,
                             struct record *record);
/* The last with the prefix. */
bool txn_last(struct txn *txn, struct key prefix, struct record *record);
/* Steps through the records with the prefix. Start with a zeroed record. */
bool txn_next(struct txn *txn, struct key prefix, struct record *record);
/* Likewise, but a record that fails its checksum is reported, with its key and what is stored,
 * and the transaction goes on. The prefix may be empty. */
bool txn_next_checked(struct txn *txn, struct key prefix, struct record *record, bool *is_intact);
/* Likewise, without reading the value to check it. */
bool txn_next_unchecked(struct txn *txn, struct key prefix, struct record *record);

void txn_put(struct txn *txn, struct key key, struct bytes value);
void txn_delete(struct txn *txn, struct key key);
/* As many with the prefix as one commit should. Returns whether that was all of them. */
bool txn_delete_some(struct txn *txn, struct key prefix);

/* Fails the transaction because a record is not as we wrote it. Returns false. */
bool txn_damaged(struct txn *txn, const char *what);
