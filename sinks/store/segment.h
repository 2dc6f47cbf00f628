/* A view's facts are swept in segments. Each is stored with a checkpoint of the state at its end,
 * from which the next can be replayed, or swept again after a late fact. */
#pragma once

#include <stdatomic.h>

#include "sinks/store/merge.h"

struct segment {
	int64_t first_ts;
	struct position last; /* its last fact */
	int64_t n_facts;
	int64_t is_full;      /* else it is the last, and grows when there are more facts */
	int64_t entity_kinds; /* as in struct fold */
	struct totals totals;
};

/* Rows are patched a page at a time: an entity's page is its number shifted by this. */
#define ENTITY_PAGE_BITS 8
#define TIMED_PAGE_BITS 17

static inline int64_t patch_page(enum table_id table, int64_t row)
{
	return row >> (tables[table].class == ENTITY ? ENTITY_PAGE_BITS : TIMED_PAGE_BITS);
}

/* Where txn_next() starts, to find a page's patches from that segment on. */
static inline struct record patches_from(struct key prefix, int64_t segment)
{
	return segment > 0 ? (struct record){ .key = key_with(prefix, (uint64_t)segment - 1, 4) }
	                   : (struct record){ 0 };
}

/* Those that have expired count too. */
int64_t count_segments(struct txn *txn, uint32_t session, enum view_id view);
/* The one before the first stands for all that has expired, or else is the session's start. */
bool load_segment(struct txn *txn, uint32_t session, enum view_id view, int64_t index,
                  struct segment *segment);

/* A fold with the store as its source. */
struct stored_fold {
	struct fold fold;
	struct fold_source source;
	struct snapshot *snapshot;
	struct position after; /* where it has got to */
};

/* Sets the fold up as it was when that segment began. Call fold_done() even if the snapshot fails.
 */
void restore_fold(struct stored_fold *stored, struct snapshot *snapshot, enum view_id view,
                  int64_t segment, enum table_id wanted);

/* Of the fold's first n_ledgers. */
void pack_checkpoint(struct packer *packer, const struct fold *fold, size_t n_ledgers,
                     struct buffer *packed);
/* Adds to a map of struct stat_count what the view had counted by the end of a segment. */
void add_view_stats(struct snapshot *snapshot, enum view_id view, int64_t segment,
                    struct map *counts);

/* Replaces the rows of the tallies, with the stored ones for each bit of `wanted`. */
void load_tallies(struct snapshot *snapshot, enum view_id view, int64_t segment, unsigned wanted,
                  struct buffer tallies[MAX_TALLIES], struct pool *pool);
bool segment_has_owner(struct snapshot *snapshot, enum view_id view, int64_t segment, int64_t id);

/* Visits each entry of a ledger, those that have spilled too, in no order. It may leave out those
 * that have not changed since before that segment. */
void visit_ledger(struct stored_fold *stored, size_t index, int64_t first_segment,
                  void (*visit)(void *context, const void *entry), void *context,
                  const atomic_bool *cancelled);

/* For all the view's facts from where the fold has got to. */
void merge_open_for_fold(struct merge *merge, const struct stored_fold *stored,
                         struct position until);
/* Applies up to `limit` facts and ends the segment. Fills in where its facts lie, and how many. */
void run_segment(struct stored_fold *stored, struct merge *merge, int64_t limit,
                 struct segment *segment);
/* Likewise for the facts before `limit`, and up to `last`. */
void fold_on(struct stored_fold *stored, struct position last, int64_t limit);
