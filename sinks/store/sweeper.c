#include "sinks/store/sweeper.h"

#include <errno.h>

#include "pipeline/base/time.h"
#include "sinks/store/segment_writer.h"

#define THE_END INT64_MAX
#define NOTHING_NEW INT64_MAX

/* A segment is longer the more state its checkpoint has to carry, up to what a replay should hold.
 */
#define FACTS_PER_CARRIED_ENTRY 32
#define MAX_SEGMENT_STRETCH 4
#define MAX_PENDING_EDITS MIB

/* Sweeping behind a file whose CPUs come one after another is wasted each time that the next one
 * starts. So after waste, background sweeps wait for this many times as many facts, or this long.
 */
#define CALM_FACTOR 16
#define CALM_NS (30 * NS_PER_SECOND)

struct sweep {
	struct session *session;
	struct snapshot *snapshot;
	const atomic_bool *cancelled;
	int64_t until; /* inclusive */
	int64_t swept_until;
	int64_t earliest_new[FACT_KIND_COUNT];
	struct {
		bool has_work;
		int64_t n_stored;
		int64_t n_kept;
	} views[VIEW_COUNT];
	struct buffer edits;
	bool must_commit; /* before folds read the store again */
};

static struct key marker_key(const struct sweep *sweep)
{
	return record_key(sweep->session->id, RECORD_SWEPT);
}

/* The marker: | swept until, zigzag varint | for each lane in order: lane, facts seen, varints | */
static void put_marker(struct sweep *sweep, int64_t until)
{
	struct buffer marker = { 0 };
	buffer_put_varint(&marker, zigzag(until));
	for (size_t i = 0; i < sweep->snapshot->n_lanes; i++) {
		buffer_put_varint(&marker, sweep->snapshot->lanes[i].lane);
		buffer_put_varint(&marker, (uint64_t)sweep->snapshot->lanes[i].span.count);
	}
	edits_put(&sweep->edits, marker_key(sweep), buffer_bytes(&marker));
	buffer_done(&marker);
}

static void find_new_facts(struct sweep *sweep)
{
	struct snapshot *snapshot = sweep->snapshot;
	struct bytes marker = bytes_of("", 0);
	uint64_t until = zigzag(-1);
	bool has_marker = txn_get(&snapshot->derived, marker_key(sweep), &marker) &&
	                  bytes_take_varint(&marker, &until);
	sweep->swept_until = unzigzag(until);
	for (size_t kind = 0; kind < FACT_KIND_COUNT; kind++)
		sweep->earliest_new[kind] = has_marker ? NOTHING_NEW : 0;
	for (const struct lane_info *info = snapshot->lanes;
	     info < snapshot->lanes + snapshot->n_lanes; info++) {
		struct bytes rest = marker;
		uint64_t lane;
		uint64_t seen = 0;
		if (bytes_take_varint(&rest, &lane) && lane == info->lane &&
		    bytes_take_varint(&rest, &seen))
			marker = rest;
		int64_t *earliest = &sweep->earliest_new[lane_kind(info->lane)];
		/* One less, to tell a fact at the last time there is from none. */
		if ((int64_t)seen < info->span.count)
			*earliest = MIN(*earliest,
			                MIN(snapshot_earliest_unseen(snapshot, info, (int64_t)seen),
			                    NOTHING_NEW - 1));
	}
}

static int64_t changed_from(const struct sweep *sweep, enum view_id id)
{
	uint32_t kinds = views[id]->kinds | views[id]->recheck_kinds;
	if (kinds & DERIVED_KINDS)
		kinds |= views[VIEW_SCHED]->kinds | views[VIEW_SCHED]->recheck_kinds;
	int64_t from = NOTHING_NEW;
	for (size_t kind = 0; kind < FACT_KIND_COUNT; kind++)
		if (kinds & KIND_BIT(kind))
			from = MIN(from, sweep->earliest_new[kind]);
	return from;
}

/* Decides which segments stand. Returns how many facts were swept in vain. */
static int64_t plan(struct sweep *sweep)
{
	struct txn *txn = &sweep->snapshot->derived;
	int64_t wasted = 0;
	find_new_facts(sweep);
	for (size_t id = 0; id < VIEW_COUNT; id++) {
		int64_t from = changed_from(sweep, (enum view_id)id);
		int64_t kept = count_segments(txn, sweep->session->id, (enum view_id)id);
		sweep->views[id].n_stored = kept;
		sweep->views[id].has_work =
			from != NOTHING_NEW || sweep->swept_until < sweep->until;
		struct segment last;
		while (sweep->views[id].has_work &&
		       kept > sweep->snapshot->horizon.first_segments[id] &&
		       load_segment(txn, sweep->session->id, (enum view_id)id, kept - 1, &last) &&
		       (!last.is_full || last.last.ts >= from)) {
			wasted += last.is_full ? last.n_facts : 0;
			kept--;
		}
		sweep->views[id].n_kept = kept;
	}
	return wasted;
}

static bool has_work(const struct sweep *sweep)
{
	for (size_t id = 0; id < VIEW_COUNT; id++)
		if (sweep->views[id].has_work)
			return true;
	return false;
}

static bool may_go_on(const struct sweep *sweep)
{
	struct error *error = sweep->snapshot->error;
	if (sweep->session->is_removed)
		error_set(error, -ENOENT, "the session has been removed");
	if (*sweep->cancelled)
		error_set(error, -ECANCELED, "cancelled");
	return error->code == 0;
}

static void send_edits(struct sweep *sweep)
{
	/* What a failed read yielded must not be stored. */
	if (sweep->edits.size && sweep->snapshot->error->code == 0)
		channel_write_edits(&sweep->session->sweeps, &sweep->edits);
}

static void commit_and_refresh(struct sweep *sweep)
{
	send_edits(sweep);
	if (channel_sync(&sweep->session->sweeps, sweep->snapshot->error) == 0)
		snapshot_refresh_derived(sweep->snapshot);
	sweep->must_commit = false;
}

/* From the newest back, and the marker last, so that stopping at any point leaves a sound store. */
static void undo_stale_segments(struct sweep *sweep)
{
	for (size_t id = VIEW_COUNT; id-- > 0;) {
		for (int64_t index = sweep->views[id].n_stored;
		     index-- > sweep->views[id].n_kept;) {
			sweep->must_commit |= undo_segment(sweep->snapshot, (enum view_id)id, index,
			                                   &sweep->edits);
			if (sweep->edits.size > MAX_PENDING_EDITS)
				send_edits(sweep);
		}
	}
	put_marker(sweep, -1);
}

static int64_t segment_length(const struct fold *fold)
{
	int64_t least = views[fold->view]->segment_facts;
	size_t carried = 0;
	for (size_t i = 0; i < fold->n_ledgers; i++)
		carried += fold->ledgers[i].entries.count;
	return MIN(MAX((int64_t)carried * FACTS_PER_CARRIED_ENTRY, least),
	           least * MAX_SEGMENT_STRETCH);
}

static bool has_just_spilled(const struct fold *fold, int64_t segment)
{
	for (size_t i = 0; i < fold->n_ledgers; i++)
		if (fold->ledgers[i].spilled_in == segment)
			return true;
	return false;
}

static void sweep_view(struct sweep *sweep, enum view_id id)
{
	const struct view *view = views[id];
	if (sweep->must_commit && view->kinds & DERIVED_KINDS)
		commit_and_refresh(sweep);
	int64_t index = sweep->views[id].n_kept;
	struct stored_fold stored;
	restore_fold(&stored, sweep->snapshot, id, index, SWEEP);
	struct merge merge;
	merge_open_for_fold(&merge, &stored, POSITION_AT_END_OF(sweep->until));
	for (bool has_more = true; has_more && may_go_on(sweep); index++) {
		struct segment segment;
		int64_t length = segment_length(&stored.fold);
		run_segment(&stored, &merge, length, &segment);
		has_more = segment.n_facts == length;
		/* Ending one early, where no late facts are expected, saves sweeping it twice. */
		segment.is_full = has_more || (sweep->until != THE_END &&
		                               segment.n_facts >= view->segment_facts);
		/* Where the horizon keeps up with the facts, a segment would never fill. */
		segment.is_full |= segment.n_facts > 0 && needs_to_spill(&stored.fold);
		/* The first holds the entities that exist before any fact. */
		if (segment.n_facts > 0 || index == sweep->snapshot->horizon.first_segments[id])
			sweep->must_commit |=
				write_segment(&stored, index, &segment, &sweep->edits) &&
				id == VIEW_SCHED;
		fold_next_segment(&stored.fold);
		if (has_just_spilled(&stored.fold, index)) {
			merge_close(&merge);
			commit_and_refresh(sweep);
			merge_open_for_fold(&merge, &stored, POSITION_AT_END_OF(sweep->until));
		} else if (sweep->edits.size > MAX_PENDING_EDITS) {
			send_edits(sweep);
		}
	}
	merge_close(&merge);
	fold_done(&stored.fold);
}

static void run(struct sweep *sweep)
{
	undo_stale_segments(sweep);
	for (size_t id = 0; id < VIEW_COUNT && may_go_on(sweep); id++)
		if (sweep->views[id].has_work)
			sweep_view(sweep, (enum view_id)id);
	put_marker(sweep, sweep->until);
	send_edits(sweep);
	buffer_done(&sweep->edits);
}

/* Starts from what is on disk, whatever became of the last sweep. Needs the sweep lock. */
static bool begin(struct sweep *sweep, struct error *error)
{
	struct session *session = sweep->session;
	channel_sync(&session->sweeps, &(struct error){ 0 });
	session->sweeps.error.code = 0;
	snapshot_open(sweep->snapshot, session->store->environment, session->id, error);
	return may_go_on(sweep);
}

int sweep_until(struct session *session, int64_t until, struct snapshot *snapshot,
                const atomic_bool *cancelled, struct error *error)
{
	struct sweep sweep = {
		.session = session, .snapshot = snapshot, .cancelled = cancelled, .until = until
	};
	if (begin(&sweep, error))
		plan(&sweep);
	if (has_work(&sweep) && error->code == 0) {
		run(&sweep);
		commit_and_refresh(&sweep);
	}
	return error->code;
}

int open_swept_snapshot(struct session *session, struct snapshot *snapshot,
                        const atomic_bool *cancelled, struct error *error)
{
	unsigned times_reopened = session->times_reopened;
	if (session->is_settled) {
		snapshot_open(snapshot, session->store->environment, session->id, error);
		may_go_on(&(struct sweep){
			.session = session, .snapshot = snapshot, .cancelled = cancelled });
		/* Else its facts may have changed before the snapshot, and be unswept. */
		if (session->times_reopened == times_reopened || error->code < 0)
			return error->code;
		snapshot_close(snapshot);
	}
	pthread_mutex_lock(&session->sweep_lock);
	bool has_ended = session_describe(session).state != SESSION_LIVE;
	if (sweep_until(session, THE_END, snapshot, cancelled, error) == 0 && has_ended)
		session->is_settled = true;
	pthread_mutex_unlock(&session->sweep_lock);
	return error->code;
}

static bool is_worth_sweeping(struct sweep *sweep, int64_t wasted)
{
	struct session *session = sweep->session;
	int64_t n_facts = 0;
	for (size_t i = 0; i < sweep->snapshot->n_lanes; i++)
		n_facts += sweep->snapshot->lanes[i].span.count;
	if (!session->calm_at_facts && wasted > n_facts / CALM_FACTOR) {
		session->calm_at_facts = n_facts + wasted * CALM_FACTOR;
		session->calm_at_time = monotonic_ns() + CALM_NS;
	}
	if (n_facts < session->calm_at_facts && monotonic_ns() < session->calm_at_time)
		return false;
	session->calm_at_facts = 0;
	return sweep->until > sweep->swept_until || sweep->swept_until == THE_END || wasted > 0;
}

/* Its edits wait for the next commit, whoever asks for that. A failure is met again, and reported,
 * by the next query. */
static void sweep_behind_source(struct session *session, int64_t settled_ts)
{
	struct error error = { 0 };
	struct snapshot snapshot = { 0 };
	struct sweep sweep = { .session = session,
		               .snapshot = &snapshot,
		               .cancelled = &session->store->is_closing,
		               .until = settled_ts - 1 };
	pthread_mutex_lock(&session->sweep_lock);
	if (!session->is_settled && begin(&sweep, &error)) {
		int64_t wasted = plan(&sweep);
		if (has_work(&sweep) && is_worth_sweeping(&sweep, wasted))
			run(&sweep);
	}
	snapshot_close(&snapshot);
	pthread_mutex_unlock(&session->sweep_lock);
}

void *sweep_in_background(void *argument)
{
	struct store *store = argument;
	pthread_setname_np(pthread_self(), "sweeper");
	pthread_mutex_lock(&store->lock);
	/* The sessions take turns. */
	for (size_t turn = 0, idle_turns = 0; !store->is_closing; turn++) {
		if (idle_turns >= store->n_sessions) {
			pthread_cond_wait(&store->sweep_wanted, &store->lock);
			idle_turns = 0;
			continue;
		}
		struct session *session = store->sessions[turn % store->n_sessions];
		int64_t settled_ts = session->sweep_until;
		session->sweep_until = 0;
		idle_turns = settled_ts ? 0 : idle_turns + 1;
		/* What room is left is for queries. */
		if (!settled_ts || store->shortage != SHORT_OF_NOTHING)
			continue;
		session_retain(session);

		pthread_mutex_unlock(&store->lock);
		sweep_behind_source(session, settled_ts);
		session_release(session);
		pthread_mutex_lock(&store->lock);
	}
	pthread_mutex_unlock(&store->lock);
	return NULL;
}
