/* One session as of one moment, for sweeps and queries to read. Facts and what sweeps derived from
 * them are read in two transactions, since a sweep commits after the facts that it saw, and by then
 * more may have come. */
#pragma once

#include "pipeline/views/fold.h"
#include "sinks/store/block.h"
#include "sinks/store/txn.h"

struct lane_info {
	uint32_t lane;
	struct lane_span span;
};

/* Facts before `ts` have expired, and each view starts from its state at that time, part of the way
 * through its first segment. All is 0 until something expires. */
struct horizon {
	int64_t ts;
	int64_t first_segments[VIEW_COUNT];
};

struct horizon load_horizon(struct txn *txn, uint32_t session);

struct snapshot {
	struct MDB_env *environment;
	uint32_t session;
	struct error *error;
	struct txn facts;
	struct txn derived;
	struct horizon horizon;
	struct lane_info *lanes; /* in order, without the derived ones */
	size_t n_lanes;
	struct chunk sheets[SHEET_COUNT];
	struct packer packer;
	/* For spill_filter.c, whose filters point into `derived`, and spill.c. */
	struct arena spill_filters;
	struct map newest_spill_filters, checked_spill_filters;
	struct buffer spill_key;
};

/* Zero the snapshot first. Close it whether or not this fails. */
int snapshot_open(struct snapshot *snapshot, struct MDB_env *environment, uint32_t session,
                  struct error *error);
/* Catches up with what sweeps have committed since. */
int snapshot_refresh_derived(struct snapshot *snapshot);
/* Ends its transactions, and begins new ones: only for a session that no longer changes. */
void snapshot_pause(struct snapshot *snapshot);
int snapshot_resume(struct snapshot *snapshot);
void snapshot_close(struct snapshot *snapshot);

static inline struct txn *snapshot_txn_for(struct snapshot *snapshot, uint32_t lane)
{
	return KIND_BIT(lane_kind(lane)) & DERIVED_KINDS ? &snapshot->derived : &snapshot->facts;
}

/* The earliest time among a lane's facts after the first `seen` to arrive, or INT64_MAX. */
int64_t snapshot_earliest_unseen(struct snapshot *snapshot, const struct lane_info *info,
                                 int64_t seen);

struct resolver snapshot_resolver(struct snapshot *snapshot);
