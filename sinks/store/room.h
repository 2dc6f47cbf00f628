/* Shares out the room in the store, be it the disk or --max-size that ends it. Sources stop while a
 * reserve is left, from which queries sweep; and sweeps while enough is left to delete things.
 * For the writer's thread. */
#pragma once

#include "sinks/store/environment.h"

/* Who may use how much of the room, from all of it to least. */
enum claim { CLAIM_UPKEEP, CLAIM_SWEEP, CLAIM_LAST_WORDS, CLAIM_SOURCE };

enum shortage { SHORT_OF_NOTHING, SHORT_OF_DISK, SHORT_OF_CAP, SHORT_FOR_READERS };

struct room {
	struct MDB_env *environment;
	int64_t max_size; /* of the data in use, which may be below the file's; or 0 */
	/* As of the last commit. */
	int64_t used;
	struct fresh_space fresh;
	struct free_space free;
	bool has_counted_free;
};

/* What sources leave of a store with that much in it. */
int64_t room_reserve(int64_t used);

/* After each commit. */
void room_forget(struct room *room);
/* Whether writing that much is sure to succeed, and to leave the reserve. */
bool room_is_plentiful(struct room *room, int64_t size);
/* How much such a claim may write, at the end of the file or in freed pages. */
int64_t room_for(struct room *room, enum claim claim);
/* A large commit leaves much more set aside on the disk than the reserve. */
void room_give_back(struct room *room);
/* What keeps a source from writing that much. */
enum shortage room_shortage(struct room *room, int64_t size);

/* A few words, such as "disk full"; NULL for none. */
const char *shortage_name(enum shortage shortage);
