#include "daemon/reports/memory_levels.h"

#include "daemon/reports/counter_series.h"
#include "sinks/store/moment.h"
#include "sinks/store/scan.h"

MAP_SHAPE(level_group, 4);
MAP_SHAPE(level_member, 3);

const struct text *memory_kind_name(int64_t kind)
{
	static const struct text names[] = { TEXT_LITERAL("device"), TEXT_LITERAL("bound"),
		                             TEXT_LITERAL("driver"), TEXT_LITERAL("total") };
	return &names[kind];
}

const struct text *memory_type_name(struct report *report, int64_t kind, int64_t type)
{
	if (type == NULL_INT)
		return NULL;
	return kind == MEMORY_DRIVER ? vulkan_scope_name(type)
	                             : pool_add_decimal(&report->pool, type);
}

struct window level_set_part(const struct level_set *set, size_t index)
{
	const struct window *window = &set->report->window;
	__int128_t length = window_length(window);
	int64_t since = window->since + (int64_t)(length * index / set->n_parts);
	int64_t until = window->since + (int64_t)(length * (index + 1) / set->n_parts);
	return (struct window){ since, until, index + 1 == set->n_parts ? window->limit : until };
}

static struct level_group *add_group(struct level_set *set, const int64_t *key,
                                     const struct report_process *process)
{
	int64_t since = set->report->window.since;
	struct level_group *group = map_get(&set->groups, key);
	group->process = process;
	group->known_from = group->kind == MEMORY_TOTAL ? NULL_INT : since;
	group->start = group->kind == MEMORY_TOTAL ? NULL_INT : 0;
	group->ts = set->part.since;
	group->busy_until = -1;
	for (size_t i = 0; i < set->n_parts; i++) {
		int64_t level = i < set->part_index ? group->start : NULL_INT;
		group->parts[i] = (struct level_extremes){ level, level };
	}
	if (set->wants_trend) {
		group->trend = memset(arena_alloc(&set->trends, sizeof(*group->trend)), 0,
		                      sizeof(*group->trend));
		if (group->kind != MEMORY_TOTAL)
			sparkline_add_level(group->trend, &set->report->window, since, group->ts,
			                    0);
	}
	return group;
}

/* NULL if it is not selected. Vulkan events name no GPU, so --gpu selects none of them. */
static struct level_group *group_of(struct level_set *set, int64_t upid, int64_t kind, int64_t type)
{
	struct report *report = set->report;
	const struct report_process *process = report_process(report, upid);
	bool is_total = kind == MEMORY_TOTAL;
	int64_t machine = is_total && upid == NULL_INT ? type >> 32 : NULL_INT;
	if (!process->is_selected ||
	    !number_set_has(&report->gpus, is_total ? (int64_t)(uint32_t)type : NULL_INT) ||
	    (machine != NULL_INT && !number_set_has(&report->machines, machine)))
		return NULL;
	/* A whole GPU includes its processes, so it is never one group with the nameless ones. */
	if (machine != NULL_INT && report->request->merges_namesakes)
		machine = 0;
	const int64_t *key =
		KEY(process->group, kind, set->by_type && !is_total ? type : NULL_INT, machine);
	struct level_group *group = map_find(&set->groups, key);
	return group ? group : add_group(set, key, process);
}

struct level_group *level_set_find(const struct level_set *set, int64_t upid, enum memory_kind kind)
{
	const struct level_member *member = map_find(&set->members, KEY(upid, kind, ALL_TYPES));
	return member ? member->group : NULL;
}

/* NULL unless its bytes count towards a group. */
static struct level_member *member_of(struct level_set *set, int64_t upid, int64_t kind,
                                      int64_t type)
{
	if (kind != MEMORY_TOTAL && set->by_type == (type == ALL_TYPES))
		return NULL;
	struct level_member *member = map_find(&set->members, KEY(upid, kind, type));
	if (!member)
		member = map_put(&set->members,
		                 &(struct level_member){ upid, kind, type,
		                                         group_of(set, upid, kind, type), 0 });
	return member->group ? member : NULL;
}

static void carry_in(void *context, const void *entry)
{
	struct level_set *set = context;
	const struct memory_level *level = entry;
	if (level->has_ended)
		return;
	if (level->kind != MEMORY_TOTAL && level->type != ALL_TYPES) {
		struct level_group *group = group_of(set, level->upid, level->kind, level->type);
		if (group)
			group->carries_allocations |= level->allocations != 0 || level->bytes != 0;
	}
	struct level_member *member = member_of(set, level->upid, level->kind, level->type);
	if (!member)
		return;
	struct level_group *group = member->group;
	member->bytes = level->bytes;
	group->start = group->bytes = wrapping_add(group->bytes, level->bytes);
	group->known_from = set->report->window.since;
	group->samples += level->samples;
}

static void reach(const struct level_set *set, struct level_group *group, int64_t low, int64_t high)
{
	struct level_extremes *extremes = &group->parts[set->part_index];
	extremes->min = extremes->min == NULL_INT ? low : MIN(extremes->min, low);
	extremes->max = extremes->max == NULL_INT ? high : MAX(extremes->max, high);
}

static void hold_until(const struct level_set *set, struct level_group *group, int64_t ts)
{
	if (group->known_from != NULL_INT && ts > group->ts) {
		reach(set, group, group->bytes, group->bytes);
		group->weighted += (double)group->bytes * (double)(ts - group->ts);
		if (group->trend)
			sparkline_add_level(group->trend, &set->report->window, group->ts, ts,
			                    (double)group->bytes);
	}
	group->ts = ts;
}

/* While one member runs, the others must stand still: else only their samples tell the sum. */
static bool is_alone(const struct level_set *set, const struct level_member *member,
                     const struct level_run *run)
{
	return set->has_each_sample || run->first_ts > member->group->busy_until ||
	       member->group->latest == member;
}

static void finish_part(struct level_set *set)
{
	struct level_group *group;
	MAP_FOREACH(group, &set->groups)
		hold_until(set, group, set->part.until);
	if (++set->part_index < set->n_parts)
		set->part = level_set_part(set, set->part_index);
}

static void add_run(struct level_set *set, const struct level_run *run)
{
	while (run->first_ts >= set->part.limit && set->part_index + 1 < set->n_parts)
		finish_part(set);
	struct level_member *member = member_of(set, run->upid, run->kind, run->type);
	if (!member)
		return;
	struct level_group *group = member->group;
	set->needs_each_sample |= !is_alone(set, member, run);
	hold_until(set, group, run->first_ts);
	int64_t others = wrapping_sub(group->bytes, member->bytes);
	if (group->known_from == NULL_INT) {
		group->known_from = run->first_ts;
		if (run->first_ts == set->report->window.since)
			group->start = run->first;
	}
	int64_t dur = run->last_ts - run->first_ts;
	double weighted = run->weighted + (double)others * (double)dur;
	reach(set, group, wrapping_add(others, run->min), wrapping_add(others, run->max));
	group->weighted += weighted;
	if (group->trend && dur > 0)
		sparkline_add_level(group->trend, &set->report->window, run->first_ts, run->last_ts,
		                    weighted / (double)dur);
	member->bytes = run->last;
	group->bytes = wrapping_add(others, run->last);
	group->samples += run->samples;
	group->ts = run->last_ts;
	group->latest = member;
	if (run->samples > 1)
		group->busy_until = run->last_ts;
}

static void add_counts(struct level_set *set, const struct level_count *count)
{
	struct level_group *group = group_of(set, count->upid, count->kind, count->type);
	if (!group)
		return;
	group->allocs += count->allocs;
	group->frees += count->frees;
	group->unmatched_frees += count->unmatched_frees;
	group->unidentified += count->unidentified;
}

static void add_tallies(void *context, const struct buffer tallies[MAX_TALLIES])
{
	struct level_set *set = context;
	TALLY_FOREACH(level_run, run, &tallies[TALLY_LEVEL_RUNS])
		add_run(set, run);
	TALLY_FOREACH(level_count, count, &tallies[TALLY_LEVEL_COUNTS])
		add_counts(set, count);
}

static void follow_levels(struct level_set *set)
{
	struct report *report = set->report;
	set->part_index = 0;
	set->part = level_set_part(set, 0);
	struct moment moment;
	moment_open(&moment, report->reader, VIEW_COUNTERS, report->window.since);
	moment_visit(&moment, LEDGER_MEMORY_LEVELS, carry_in, set);

	struct counters_focus focus = { .longest_run = -1, .only_levels = true };
	bool has_focus =
		set->has_each_sample || (set->wants_trend && focus_on_trend(report, &focus));
	struct tally_request request = { .wanted = 1 << TALLY_LEVEL_RUNS | 1 << TALLY_LEVEL_COUNTS,
		                         .focus = has_focus ? &focus : NULL,
		                         .visit = add_tallies,
		                         .context = set };
	while (set->part_index < set->n_parts && !set->needs_each_sample) {
		/* A run of several samples must not reach into the next part. */
		moment_move(&moment, set->has_each_sample ? report->window.limit : set->part.limit,
		            &request);
		finish_part(set);
	}
	moment_close(&moment);
}

static bool has_gpu_memory(struct report *report)
{
	struct scan scan = { 0 };
	const struct track_row *track;
	scan_start(&scan, report->reader, SCAN_ALL(TABLE_TRACK));
	do
		track = scan_next(&scan);
	while (track && !bytes_equal(text_bytes(track->name), "GPU Memory"));
	scan_stop(&scan);
	return track;
}

static void mind_sources(const struct level_set *set)
{
	struct report *report = set->report;
	bool has_vulkan = reader_count_rows(report->reader, TABLE_VULKAN_MEMORY) > 0;
	if (set->groups.count == 0 && !has_vulkan && !has_gpu_memory(report)) {
		report_lacks_source(report, "GPU memory events",
		                    "vulkan.memory_tracker, gpu.memory or android.gpu.memory");
		return;
	}
	unsigned sources = SOURCE_VULKAN_MEMORY;
	const struct level_group *group;
	MAP_FOREACH(group, &set->groups)
		if (group->kind == MEMORY_TOTAL)
			sources |= SOURCE_FTRACE;
	report_mind_losses(report, sources);
}

void level_set_read(struct level_set *set)
{
	set->groups = MAP_OF(level_group);
	set->members = MAP_OF(level_member);
	/* One pass over a few segments is quicker than one for each part. */
	set->has_each_sample = count_window_segments(set->report) < (int64_t)set->n_parts;
	follow_levels(set);
	if (set->needs_each_sample) {
		level_set_done(set);
		set->needs_each_sample = false;
		set->has_each_sample = true;
		follow_levels(set);
	}
	mind_sources(set);
}

void level_set_done(struct level_set *set)
{
	map_done(&set->groups);
	map_done(&set->members);
	arena_done(&set->trends);
}
