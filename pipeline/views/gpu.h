/* The GPU view's state, and the tallies that the gpu report reads in place of its rows. */
#pragma once

#include "pipeline/views/tracks.h"

enum {
	LEDGER_OBJECT_NAMES = FIRST_OWN_LEDGER,
	LEDGER_SUBMITS,
	LEDGER_CONTEXTS,
	LEDGER_COVERS,
	LEDGER_EARLY_WORK,
	LEDGER_GPU_USERS,
};
enum { TALLY_STAGE_OUTLINE, TALLY_STAGE_GROUPS, TALLY_SUBMITS };

/* What the stages of a group have in common, besides their GPU. */
enum stage_trait {
	SAME_PROCESS = 1,
	SAME_QUEUE = 2,
	SAME_NAME = 4,
	SAME_PASS_NAME = 8,
	SAME_PASS = 16 | SAME_PASS_NAME, /* by its handle if it has no name */
	ALL_TRAITS = 31,
};

/* The traits by which stages are tallied. None comes before one that it includes. */
enum { N_GROUPINGS = 6 };
extern const unsigned stage_groupings[N_GROUPINGS];

/* A stage finds its submit among this many of its process's latest. */
#define SUBMITS_REMEMBERED 256

/* clang-format off */

/* One for each segment that has stages. */
#define STAGE_OUTLINE_COLUMNS(X) \
	X(INT, reach) /* none of them ends after this */ \
	X(INT, left_out) /* a bit for each grouping with too many groups to be worth storing */
SHAPE_DECLARE(stage_outline, STAGE_OUTLINE_COLUMNS);

#define STAGE_GROUP_COLUMNS(X) \
	X(INT, traits) \
	X(INT, ugpu, .coding = JOINT) \
	X(INT, upid, .coding = JOINT) \
	X(TEXT, queue, .coding = JOINT) \
	X(TEXT, name, .coding = JOINT) \
	X(TEXT, pass_name) \
	X(INT, pass) /* NULL unless they all have this one */ \
	X(INT, busy_ns, .coding = PLAIN) /* what they add to the union of the group's earlier stages */ \
	X(INT, total_ns, .coding = PLAIN) \
	X(INT, stages, .coding = PLAIN) \
	X(INT, cover) /* where that union ends, or 0 if no later stage can begin before then */
SHAPE_DECLARE(stage_group, STAGE_GROUP_COLUMNS);

/* A submit, with the stages that it has in its own segment; or else a later segment's share of the
 * stages of the latest submit with that process and id. */
#define SUBMIT_WORK_COLUMNS(X) \
	X(INT, ts, .coding = DELTA) /* of the submit, or of the share's first stage */ \
	X(INT, is_submit) \
	X(INT, machine, .coding = JOINT) \
	X(INT, upid, .coding = JOINT) \
	X(INT, submission_id, .coding = DELTA) \
	X(INT, stages) \
	X(INT, delay_ns, .coding = PLAIN) /* from ts to the first of them */ \
	X(INT, busy_ns, .coding = PLAIN)
SHAPE_DECLARE(submit_work, SUBMIT_WORK_COLUMNS);

#define SUBMIT_COLUMNS(X) \
	X(INT, upid) \
	X(INT, slot, .coding = DELTA) \
	X(INT, submission_id, .coding = DELTA) \
	X(INT, slice_id, .coding = DELTA) \
	X(INT, era, .coding = DELTA) /* see submit_era() */ \
	X(INT, cover) /* like a group's */ \
	X(INT, work) /* its row's number in this segment's tally, plus 1; else 0 */
SHAPE_DECLARE(submit, SUBMIT_COLUMNS);

/* clang-format on */

extern const struct shape group_cover_shape, early_work_shape, gpu_user_shape;

/* A time to the nearest second or so, which takes no room in a checkpoint. */
static inline int64_t submit_era(int64_t ts)
{
	return ts >> 30;
}

/* Adds [start, end) to a union that ends at *cover, and returns how much that gained. Intervals
 * must come in order of their starts. */
static inline int64_t extend_cover(int64_t *cover, int64_t start, int64_t end)
{
	int64_t from = MAX(start, *cover);
	*cover = MAX(end, from);
	return *cover - from;
}

const struct text *log_severity_name(int64_t severity);

/* Groups (gpu_groups.c). */

/* The group of just that stage, with no sums. */
struct stage_group stage_group_of(int64_t ugpu, int64_t upid, const struct text *queue,
                                  const struct text *name, int64_t pass,
                                  const struct text *pass_name);
/* The group, with no sums, that has those of its traits. */
struct stage_group stage_group_widen(const struct stage_group *group, unsigned traits);
int64_t stage_group_key(const struct stage_group *group);

/* Stages of one track that agree in their name, or in their pass, are in the same groups. */
struct stage_kind {
	int64_t track_id, detail;
	int64_t total_ns, stages;
	struct stage_group *groups[N_GROUPINGS - 2];
};

/* The view's cache. Only a sweep uses it, and each segment starts it afresh. */
struct stage_groups {
	struct map groups;
	struct map by_name, by_pass; /* of struct stage_kind */
};

void groups_resume(struct fold *fold, bool from_start);
/* Returns false, having done nothing, if it needs the whole stage for that. */
bool groups_add_familiar(struct fold *fold, const struct slice_row *slice, int64_t pass);
void groups_add(struct fold *fold, const struct slice_row *slice, int64_t pass,
                const struct stage_group *stage);
void groups_forget_passes(struct fold *fold);
void groups_tidy(struct fold *fold, int64_t now);
void groups_done(struct fold *fold);

/* Submits (gpu_submits.c). */

void submits_add(struct fold *fold, uint32_t lane, int64_t upid, int64_t submission_id,
                 const struct slice_row *slice);
/* Returns the id of the stage's submit, or NULL. */
int64_t submits_link(struct fold *fold, int64_t upid, int64_t submission_id,
                     const struct slice_row *stage);
void submits_tidy(struct fold *fold, int64_t now);
