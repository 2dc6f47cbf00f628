/* The LMDB environment: its files, and the room in them. No LMDB type or code gets past this file
 * and txn.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "pipeline/base/error.h"

struct MDB_env;
struct txn;

/* What the folder holds beside the data file. */
#define LOCK_FILE_SIZE (132 * 1024)

/* Calls `inspect` on a store that exists, without touching any of its files. A data file that is
 * cut short, or that LMDB crashes on, is an error. Nothing else may be running yet. */
int environment_probe(const char *folder, void (*inspect)(struct txn *txn), struct error *error);
/* The data file never grows past `max_size`, unless that is 0. */
struct MDB_env *environment_open(const char *folder, int64_t max_size, struct error *error);
void environment_close(struct MDB_env *environment);
/* The size of the data file. */
int64_t environment_size(struct MDB_env *environment);
/* The part of that which holds data. */
int64_t environment_used(struct MDB_env *environment);
/* Writes a compacted copy of the last commit, as a data file. It is one long reader. */
int environment_copy(struct MDB_env *environment, int fd, struct error *error);
/* Puts such a copy in the data file's place. Close the environment next. */
int environment_compact(struct MDB_env *environment, int folder, struct error *error);
/* Whether a failed write has left LMDB unable to go on. */
bool environment_is_broken(struct MDB_env *environment);

/* Frees the places of readers in other processes that have died, as each stops pages being reused.
 */
void environment_drop_stale_readers(struct MDB_env *environment);
/* Fails the next step of each read that began before that monotonic time. */
void environment_evict_readers(struct MDB_env *environment, int64_t begun_before);

/* What lies beyond the last page that was ever used. */
struct fresh_space {
	int64_t size;
	bool is_certain; /* it is set aside on the disk, so writing it cannot fail */
	bool is_capped;  /* what ends it is max_size, and not the disk */
};

/* Sets aside as much of `wanted` as there is. Only the writer's thread may call it. */
struct fresh_space environment_reserve(struct MDB_env *environment, int64_t wanted);
/* Likewise for these. How much is set aside past the file's end; 0 if the disk is low. */
int64_t environment_spare_reserve(struct MDB_env *environment);
bool environment_release_reserve(struct MDB_env *environment);

/* Pages that have been freed, in bytes, by when they can be used again. */
struct free_space {
	int64_t now, after_a_commit, after_readers;
};

struct free_space environment_free_space(struct MDB_env *environment);

/* For txn.c. */
int environment_fail(struct MDB_env *environment, int rc, const char *action, struct error *error);
bool environment_has_evicted(struct MDB_env *environment, int64_t begun_at);
