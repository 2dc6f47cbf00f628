/* Links render stages to the vkQueueSubmit that asked for them, and tallies each submit's work. */
#include "pipeline/views/gpu.h"

SHAPE_DEFINE(submit, SUBMIT_COLUMNS, 2);
SHAPE_DEFINE(submit_work, SUBMIT_WORK_COLUMNS, 0);

/* Stages that no submit has claimed. An error in the GPU's clock puts them ahead of theirs. */
/* clang-format off */
#define EARLY_WORK_COLUMNS(X) \
	X(INT, upid) X(INT, slot, .coding = DELTA) X(INT, submission_id, .coding = DELTA) \
	X(INT, stages) X(INT, ts, .coding = DELTA) X(INT, busy_ns, .coding = PLAIN) X(INT, cover)
SHAPE(early_work, EARLY_WORK_COLUMNS, 2);
/* clang-format on */

/* Returns its number plus 1. */
static int64_t add_work(struct fold *fold, const struct submit_work *work)
{
	struct buffer *tally = &fold->tallies[TALLY_SUBMITS];
	buffer_append(tally, work, sizeof(*work));
	return (int64_t)(tally->size / sizeof(*work));
}

static void claim_early_work(struct fold *fold, struct submit *submit, struct submit_work *work)
{
	const struct early_work *early =
		ledger_find(fold, LEDGER_EARLY_WORK, KEY(submit->upid, submit->slot));
	if (!early || early->submission_id != submit->submission_id)
		return;
	work->stages = early->stages;
	work->delay_ns = early->ts - work->ts;
	work->busy_ns = early->busy_ns;
	submit->cover = early->cover;
	ledger_remove(fold, LEDGER_EARLY_WORK, KEY(submit->upid, submit->slot));
}

void submits_add(struct fold *fold, uint32_t lane, int64_t upid, int64_t submission_id,
                 const struct slice_row *slice)
{
	struct submit submit = { upid, submission_id % SUBMITS_REMEMBERED, submission_id, slice->id,
		                 .era = submit_era(slice->ts) };
	if (fold_wants(fold, SWEEP)) {
		struct submit_work work = { slice->ts, true, lane_machine(lane), upid,
			                    .submission_id = submission_id };
		claim_early_work(fold, &submit, &work);
		submit.work = add_work(fold, &work);
	}
	if (submission_id)
		map_put(fold_map(fold, LEDGER_SUBMITS), &submit);
}

static void tally_stage(struct fold *fold, struct submit *submit, int64_t start, int64_t end)
{
	if (!submit->work)
		submit->work = add_work(
			fold, &(struct submit_work){ start, false, 0, submit->upid,
		                                     .submission_id = submit->submission_id });
	struct submit_work *work =
		(struct submit_work *)fold->tallies[TALLY_SUBMITS].data + submit->work - 1;
	if (work->stages++ == 0)
		work->delay_ns = start - work->ts;
	work->busy_ns += extend_cover(&submit->cover, start, end);
}

static void keep_early_stage(struct fold *fold, int64_t upid, int64_t submission_id, int64_t start,
                             int64_t end)
{
	int64_t slot = submission_id % SUBMITS_REMEMBERED;
	struct early_work *early = ledger_find(fold, LEDGER_EARLY_WORK, KEY(upid, slot));
	if (!early || early->submission_id != submission_id)
		early = map_put(fold_map(fold, LEDGER_EARLY_WORK),
		                &(struct early_work){ upid, slot, submission_id, .ts = start });
	early->stages++;
	early->busy_ns += extend_cover(&early->cover, start, end);
}

int64_t submits_link(struct fold *fold, int64_t upid, int64_t submission_id,
                     const struct slice_row *stage)
{
	if (!submission_id)
		return NULL_INT;
	struct submit *submit =
		ledger_find(fold, LEDGER_SUBMITS, KEY(upid, submission_id % SUBMITS_REMEMBERED));
	bool is_linked = submit && submit->submission_id == submission_id;
	int64_t end = saturating_add(stage->ts, stage->dur);
	if (fold_wants(fold, SWEEP) && is_linked)
		tally_stage(fold, submit, stage->ts, end);
	else if (fold_wants(fold, SWEEP))
		keep_early_stage(fold, upid, submission_id, stage->ts, end);
	return is_linked ? submit->slice_id : NULL_INT;
}

void submits_tidy(struct fold *fold, int64_t now)
{
	struct submit *submit;
	MAP_FOREACH(submit, fold_map(fold, LEDGER_SUBMITS)) {
		submit->work = 0;
		submit->cover = submit->cover > now ? submit->cover : 0;
	}
	struct early_work *early;
	MAP_FOREACH(early, fold_map(fold, LEDGER_EARLY_WORK))
		early->cover = early->cover > now ? early->cover : 0;
}
