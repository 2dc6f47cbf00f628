/* Sums up each segment's render stages, in each of the groupings. */
#include <stdlib.h>

#include "pipeline/views/gpu.h"

/* With a name for each stage, a tally would be as large as its facts. */
#define MAX_STORED_GROUPS 2048

enum { GROUPINGS_BY_NAME = 4, GROUPINGS_BY_PASS = N_GROUPINGS - GROUPINGS_BY_NAME };

const unsigned stage_groupings[N_GROUPINGS] = {
	0,
	SAME_PROCESS,
	SAME_QUEUE,
	SAME_PROCESS | SAME_NAME,
	SAME_PROCESS | SAME_PASS_NAME,
	SAME_PROCESS | SAME_PASS,
};

SHAPE_DEFINE(stage_outline, STAGE_OUTLINE_COLUMNS, 0);
SHAPE_DEFINE(stage_group, STAGE_GROUP_COLUMNS, 0);

/* Of each group whose stages outlast the segment. */
#define GROUP_COVER_COLUMNS(X) X(INT, key, .coding = PLAIN) X(INT, cover)
SHAPE(group_cover, GROUP_COVER_COLUMNS, 1);

/* Each process that has had a stage. */
#define GPU_USER_COLUMNS(X) X(INT, upid)
SHAPE(gpu_user, GPU_USER_COLUMNS, 1);

struct keyed_group {
	int64_t grouping, key;
	struct stage_group group;
};
MAP_SHAPE(keyed_group, 2);
MAP_SHAPE(stage_kind, 2);

struct stage_group stage_group_of(int64_t ugpu, int64_t upid, const struct text *queue,
                                  const struct text *name, int64_t pass,
                                  const struct text *pass_name)
{
	/* In Vulkan an empty name takes the name away. */
	return (struct stage_group){ ALL_TRAITS,
		                     ugpu,
		                     upid,
		                     queue,
		                     name,
		                     pass_name && pass_name->size ? pass_name : NULL,
		                     .pass = pass ? pass : NULL_INT };
}

struct stage_group stage_group_widen(const struct stage_group *group, unsigned traits)
{
	return (struct stage_group){ traits,
		                     group->ugpu,
		                     traits & SAME_PROCESS ? group->upid : NULL_INT,
		                     traits & SAME_QUEUE ? group->queue : NULL,
		                     traits & SAME_NAME ? group->name : NULL,
		                     traits & SAME_PASS_NAME ? group->pass_name : NULL,
		                     .pass = traits & SAME_PASS_NAME ? group->pass : NULL_INT };
}

int64_t stage_group_key(const struct stage_group *group)
{
	bool is_by_handle = (group->traits & SAME_PASS) == SAME_PASS && !group->pass_name;
	return HASH_OF(group->traits, group->ugpu, group->upid, text_hash(group->queue),
	               text_hash(group->name), text_hash(group->pass_name),
	               is_by_handle ? group->pass : NULL_INT);
}

void groups_resume(struct fold *fold, bool from_start)
{
	(void)from_start;
	*(struct stage_groups *)fold->cache =
		(struct stage_groups){ MAP_OF(keyed_group), MAP_OF(stage_kind),
		                       MAP_OF(stage_kind) };
}

static struct stage_group *group_for(struct fold *fold, const struct stage_group *stage,
                                     int grouping)
{
	struct stage_groups *self = fold->cache;
	struct keyed_group fresh = { grouping,
		                     .group = stage_group_widen(stage, stage_groupings[grouping]) };
	fresh.key = stage_group_key(&fresh.group);
	struct keyed_group *known = map_find(&self->groups, KEY(grouping, fresh.key));
	if (!known) {
		const struct group_cover *earlier = ledger_find(fold, LEDGER_COVERS, &fresh.key);
		fresh.group.cover = earlier ? earlier->cover : 0;
		row_move_texts(&stage_group_shape, &fresh.group, &fold->pool);
		known = map_put(&self->groups, &fresh);
	}
	if (known->group.pass != fresh.group.pass)
		known->group.pass = NULL_INT;
	return &known->group;
}

ALWAYS_INLINE void add_to_kind(struct stage_kind *kind, int n_groups, int64_t start, int64_t end)
{
	kind->total_ns = saturating_add(kind->total_ns, end - start);
	kind->stages++;
	for (int i = 0; i < n_groups; i++)
		kind->groups[i]->busy_ns += extend_cover(&kind->groups[i]->cover, start, end);
}

bool groups_add_familiar(struct fold *fold, const struct slice_row *slice, int64_t pass)
{
	struct stage_groups *self = fold->cache;
	struct stage_kind *by_name =
		map_find(&self->by_name, KEY(slice->track_id, text_hash(slice->name)));
	struct stage_kind *by_pass = map_find(&self->by_pass, KEY(slice->track_id, pass));
	if (unlikely(!by_name || !by_pass))
		return false;
	int64_t end = saturating_add(slice->ts, slice->dur);
	add_to_kind(by_name, GROUPINGS_BY_NAME, slice->ts, end);
	add_to_kind(by_pass, GROUPINGS_BY_PASS, slice->ts, end);
	return true;
}

static void learn_kind(struct fold *fold, struct stage_kind *kind, const struct stage_group *stage,
                       int first_grouping, int n_groupings)
{
	for (int i = 0; kind->stages == 0 && i < n_groupings; i++)
		kind->groups[i] = group_for(fold, stage, first_grouping + i);
}

void groups_add(struct fold *fold, const struct slice_row *slice, int64_t pass,
                const struct stage_group *stage)
{
	struct stage_groups *self = fold->cache;
	learn_kind(fold, map_get(&self->by_name, KEY(slice->track_id, text_hash(slice->name))),
	           stage, 0, GROUPINGS_BY_NAME);
	learn_kind(fold, map_get(&self->by_pass, KEY(slice->track_id, pass)), stage,
	           GROUPINGS_BY_NAME, GROUPINGS_BY_PASS);
	ledger_get(fold, LEDGER_GPU_USERS, &stage->upid);
	groups_add_familiar(fold, slice, pass);
}

static void pass_on_sums(struct map *kinds)
{
	const struct stage_kind *kind;
	MAP_FOREACH(kind, kinds) {
		for (size_t i = 0; i < ARRAY_SIZE(kind->groups) && kind->groups[i]; i++) {
			struct stage_group *group = kind->groups[i];
			group->total_ns = saturating_add(group->total_ns, kind->total_ns);
			group->stages += kind->stages;
		}
	}
	map_done(kinds);
}

void groups_forget_passes(struct fold *fold)
{
	pass_on_sums(&((struct stage_groups *)fold->cache)->by_pass);
}

/* A version that has spilled can stay: it is past too. */
static void forget_past_covers(struct map *covers, int64_t now)
{
	void **sorted = map_sorted(covers);
	for (size_t i = covers->count; i-- > 0;) {
		struct group_cover cover = *(struct group_cover *)sorted[i];
		if (cover.cover <= now)
			map_remove(covers, &cover.key);
	}
	free(sorted);
}

void groups_tidy(struct fold *fold, int64_t now)
{
	struct stage_groups *self = fold->cache;
	struct map *covers = fold_map(fold, LEDGER_COVERS);
	pass_on_sums(&self->by_name);
	pass_on_sums(&self->by_pass);
	forget_past_covers(covers, now);
	if (self->groups.count == 0)
		return;

	struct stage_outline outline = { 0 };
	size_t counts[N_GROUPINGS] = { 0 };
	struct keyed_group *each;
	MAP_FOREACH(each, &self->groups) {
		outline.reach = MAX(outline.reach, each->group.cover);
		if (++counts[each->grouping] > MAX_STORED_GROUPS)
			outline.left_out |= 1 << each->grouping;
		if (each->group.cover > now)
			map_put(covers, &(struct group_cover){ each->key, each->group.cover });
		else
			each->group.cover = 0;
	}
	buffer_append(&fold->tallies[TALLY_STAGE_OUTLINE], &outline, sizeof(outline));

	void **sorted = map_sorted(&self->groups);
	for (size_t i = 0; i < self->groups.count; i++) {
		each = sorted[i];
		if (!(outline.left_out >> each->grouping & 1))
			buffer_append(&fold->tallies[TALLY_STAGE_GROUPS], &each->group,
			              sizeof(each->group));
	}
	free(sorted);
	map_done(&self->groups);
}

void groups_done(struct fold *fold)
{
	struct stage_groups *self = fold->cache;
	map_done(&self->groups);
	map_done(&self->by_name);
	map_done(&self->by_pass);
}
