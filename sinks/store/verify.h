/* Finds records that are not as they were written, and makes a session sound again without them. */
#pragma once

#include "sinks/store/store.h"

static inline uint32_t key_session(const struct key *key)
{
	return (uint32_t)key_field(key, key->size - 4, 4);
}

static inline enum record_type key_type(const struct key *key)
{
	return (enum record_type)key->data[session_prefix(0).size];
}

/* Of a block, a run or a lane. */
static inline uint32_t key_lane(const struct key *key)
{
	return (uint32_t)key_field(key, key->size - lane_key(0, RECORD_LANE, 0).size, 4);
}

enum remedy {
	REMEDY_REBUILD, /* from other records, so nothing is lost */
	REMEDY_LOSS,    /* it is deleted, and becomes a row of `loss` */
	REMEDY_DELETE,  /* no row comes from it */
	REMEDY_NONE,
};

struct damage {
	struct key key;
	const char *what;
	int64_t size;
	int64_t from, to; /* the trace times of a block's facts; else NULL */
	enum remedy remedy;
};

struct verification {
	const atomic_bool *cancelled;
	bool unpacks_blocks; /* beyond their checksums, which leave out the keys */
	void (*on_progress)(struct verification *verification); /* or NULL */

	int64_t n_records, n_bytes;
	struct damage *damages; /* to free */
	size_t n_damages;
};

/* Adds what it finds. The session may be the store's catalog. It changes nothing, and is no long
 * reader. */
int session_verify(struct session *session, struct verification *verification, struct error *error);
/* Likewise, and applies the remedies. */
int session_repair(struct session *session, struct verification *verification, struct error *error);

/* For repairs that nobody asked for: goes by checksums alone, and logs what it did. */
int repair_and_log(struct session *session, const atomic_bool *cancelled, struct error *error);
/* A word for the remedy, once it has been applied. */
const char *remedy_outcome(enum remedy remedy);
void log_damage(struct session *session, const struct damage *damages, size_t count);
