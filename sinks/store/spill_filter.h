/* Bloom filters that tell which of a ledger's spills may have a key. Each spill has one, and every
 * few neighbours get one more that stands for them all, so a lookup tries only a few.
 *
 *   filter: | its first segment, varint | its spill's chunks, varint | words, 8 bytes each | */
#pragma once

#include "sinks/store/snapshot.h"

/* The spills of one ledger, up to some segment. */
struct spills {
	struct snapshot *snapshot;
	enum view_id view;
	size_t ledger;
	int64_t last_segment;
};

/* Valid until the snapshot's derived transaction ends. */
struct spill_filter {
	int64_t first_segment, segment;
	int64_t tier; /* 0 if it is of one spill */
	uint64_t n_chunks;
	const uint8_t *words;
	size_t n_words;
	struct spill_filter *older, *newest_part; /* NULL until they are sought */
};

#define FILTER_KEYS_PER_WORD 4

static inline struct key spills_prefix(const struct spills *spills, enum record_type type)
{
	return key_with(view_key(spills->snapshot->session, type, spills->view), spills->ledger, 1);
}

static inline struct key spill_filter_key(const struct spills *spills, int64_t segment,
                                          int64_t tier)
{
	return key_with(key_with(spills_prefix(spills, RECORD_SPILL_FILTER), (uint64_t)segment, 4),
	                (uint64_t)tier, 1);
}

/* Which of `count` equal ranges the hash is in. */
static inline size_t hash_range(uint64_t hash, size_t count)
{
	return (size_t)((__uint128_t)hash * count >> 64);
}

/* Past the oldest is a filter whose segment is -1. */
struct spill_filter *spill_filter_newest(const struct spills *spills);
struct spill_filter *spill_filter_older(const struct spills *spills, struct spill_filter *filter);
bool spill_filter_unpack(const struct record *record, struct spill_filter *filter);

/* Calls back with the filter of each spill after that segment that may have the hash, newest first,
 * until that returns true. */
bool spill_filters_search(const struct spills *spills, uint64_t hash, int64_t after,
                          bool (*try_spill)(void *context, const struct spill_filter *filter),
                          void *context);

/* Appends an empty filter, and returns its words for spill_filter_add(). */
uint8_t *spill_filter_begin(const struct spill_filter *filter, struct buffer *packed);
void spill_filter_add(uint8_t *words, size_t n_words, uint64_t hash);
