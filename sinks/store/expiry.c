#include "sinks/store/expiry.h"

#include "sinks/store/purge.h"
#include "sinks/store/sweeper.h"

struct move {
	struct session *session;
	struct snapshot snapshot;
	struct horizon horizon;
	struct survivors survivors;
	struct buffer edits;
};

/* Returns where the horizon is to go, which a move that was cut short may have decided. */
static int64_t refuse_facts_before(struct session *session, int64_t ts, struct error *error)
{
	pthread_mutex_lock(&session->store->lock);
	ts = session->record.horizon = MAX(session->record.horizon, ts);
	pthread_mutex_unlock(&session->store->lock);
	session_save(session, error);
	return ts;
}

/* The first that ends at or after the horizon. A view always keeps its last. */
static int64_t find_first_segment(struct snapshot *snapshot, enum view_id view, int64_t ts,
                                  struct segment *segment)
{
	int64_t last = count_segments(&snapshot->derived, snapshot->session, view) - 1;
	int64_t index = snapshot->horizon.first_segments[view];
	while (load_segment(&snapshot->derived, snapshot->session, view, index, segment) &&
	       index < last && segment->last.ts < ts)
		index++;
	return index;
}

static int64_t times_threads_were_ended(struct fold *fold)
{
	const struct stat_count *count =
		map_find(fold_map(fold, LEDGER_STATS),
	                 KEY(text_hash(&stat_infos[STAT_thread_limit_exceeded].name), NULL_INT));
	return count ? count->value : 0;
}

static void write_past(struct move *move, const struct fold *fold, int64_t first_segment)
{
	uint32_t session = move->session->id;
	struct segment past = { .first_ts = -1,
		                .last = POSITION_AT_END_OF(move->horizon.ts - 1),
		                .is_full = true,
		                .totals = fold->totals };
	edits_put(&move->edits, view_key(session, RECORD_PAST, fold->view),
	          bytes_of(&past, sizeof(past)));
	/* It would be found before the one that takes its place. */
	struct key replaced = segment_key(session, RECORD_SEGMENT, fold->view, first_segment - 1);
	edits_delete(&move->edits, key_bytes(&replaced));
	struct buffer packed = { 0 };
	pack_checkpoint(&move->snapshot.packer, fold, fold->n_ledgers, &packed);
	edits_put(&move->edits, view_key(session, RECORD_PAST_STATE, fold->view),
	          buffer_bytes(&packed));
	buffer_done(&packed);
}

static void move_view(struct move *move, enum view_id view)
{
	struct snapshot *snapshot = &move->snapshot;
	struct segment segment;
	int64_t first = find_first_segment(snapshot, view, move->horizon.ts, &segment);
	move->horizon.first_segments[view] = first;
	struct stored_fold stored;
	restore_fold(&stored, snapshot, view, first, SWEEP);
	int64_t times_ended = times_threads_were_ended(&stored.fold);
	fold_on(&stored, segment.last, move->horizon.ts);
	/* The thread limit is the one thing that depends on where a segment ends, so the later
	 * segments no longer follow from this state. */
	if (times_threads_were_ended(&stored.fold) != times_ended) {
		struct key marker = record_key(move->session->id, RECORD_SWEPT);
		edits_delete(&move->edits, key_bytes(&marker));
		move->session->is_settled = false;
	}
	write_past(move, &stored.fold, first);
	if (snapshot->error->code == 0)
		carry_rows(&stored, first, move->horizon.ts, &move->survivors, &move->edits,
		           &move->session->store->is_closing);
	fold_done(&stored.fold);
}

static void move_horizon(struct move *move)
{
	struct error *error = move->snapshot.error;
	for (enum view_id view = 0; view < VIEW_COUNT && error->code == 0; view++)
		move_view(move, view);
	if (error->code < 0)
		return;
	edits_put(&move->edits, record_key(move->session->id, RECORD_HORIZON),
	          bytes_of(&move->horizon, sizeof(move->horizon)));
	struct channel channel = { .session = move->session };
	channel_write_edits(&channel, &move->edits);
	if (channel_sync(&channel, error) == 0)
		snapshot_refresh_derived(&move->snapshot);
}

int expire_session_start(struct session *session, const struct cut *cut, struct error *error)
{
	struct move move = { .session = session };
	survivors_init(&move.survivors);
	move.horizon.ts = refuse_facts_before(session, cut->ts, error);
	if (error->code == 0)
		sweep_until(session, move.horizon.ts, &move.snapshot, &session->store->is_closing,
		            error);
	if (error->code == 0 && move.horizon.ts > move.snapshot.horizon.ts)
		move_horizon(&move);
	if (error->code == 0) {
		int64_t deleted = purge_session(session, &move.snapshot, cut, &move.survivors);
		pthread_mutex_lock(&session->store->lock);
		session->record.expired_bytes += deleted;
		session->store->meters.expired_bytes += deleted;
		pthread_mutex_unlock(&session->store->lock);
		session_save(session, error);
	}
	snapshot_close(&move.snapshot);
	survivors_done(&move.survivors);
	buffer_done(&move.edits);
	return error->code;
}
