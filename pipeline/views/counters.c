/* The counter view: counter and counter_sample, from frequencies, totals and the GPU's own
 * counters, and through vulkan.c from Vulkan's allocations. */
#include "pipeline/views/counters.h"

#include <stdlib.h>

#include "pipeline/base/args.h"
#include "pipeline/base/sort.h"

/* clang-format off */
#define GPU_COUNTER_COLUMNS(X) \
	X(INT, machine) X(INT, scope) X(INT, counter) \
	X(INT, track_key) X(INT, looks_backward)
SHAPE(gpu_counter, GPU_COUNTER_COLUMNS, 3);

#define GROUP_MEMBER_COLUMNS(X) X(INT, track_id) X(INT, group_id)
SHAPE(group_member, GROUP_MEMBER_COLUMNS, 2);
/* clang-format on */

void add_sample(struct fold *fold, struct track *track, int64_t id, int64_t ts, double value,
                bool looks_backward)
{
	if (fold_wants(fold, SWEEP))
		tally_sample(fold, track, ts, value, looks_backward);
	if (looks_backward && track->row != NO_ROW)
		fold_amend(fold, TABLE_COUNTER, track->row, COLUMN_OF(counter_row, value),
		           REAL_CELL(value));
	track->row = fold_next_row(fold, TABLE_COUNTER);
	struct counter_row *row = fold_add(fold, TABLE_COUNTER);
	if (row)
		*row = (struct counter_row){ id, ts, track->id,
			                     looks_backward ? INT_CELL(NULL_INT).real : value,
			                     NULL_INT };
	struct counter_sample_row *sample = fold_add(fold, TABLE_COUNTER_SAMPLE);
	if (sample)
		*sample = (struct counter_sample_row){ id, ts, track->id, value, looks_backward };
	fold_extend_bounds(fold, ts, ts);
}

static struct track_row describe_level(int64_t machine, const struct counter_fact *fact,
                                       int64_t upid)
{
	struct track_row row;
	if (fact->type == COUNTER_CPU_FREQUENCY || fact->type == COUNTER_CPU_IDLE) {
		row = fact->type == COUNTER_CPU_IDLE
		              ? track_describe(machine, TEXT("cpu_idle"), TEXT("cpuidle"))
		              : track_describe(machine, TEXT("cpu_frequency"), TEXT("cpufreq"));
		row._cpu = fact->unit;
		return row;
	}
	if (fact->type == COUNTER_GPU_FREQUENCY) {
		row = track_describe(machine, TEXT("gpu_frequency"), TEXT("gpufreq"));
		row._unit = TEXT("kHz");
	} else {
		row = track_describe(
			machine, upid == NULL_INT ? TEXT("gpu_memory") : TEXT("process_gpu_memory"),
			TEXT("GPU Memory"));
		row._unit = TEXT("bytes");
		row._upid = upid;
	}
	row._ugpu = unique_gpu(machine, fact->unit);
	row._gpu = fact->unit;
	return row;
}

static int64_t level_key(int64_t machine, const struct counter_fact *fact, int64_t upid)
{
	return HASH_OF(TRACK_LEVEL + (fact->type << 8), unique_gpu(machine, fact->unit), upid);
}

static void add_level(struct fold *fold, uint32_t lane, const struct counter_fact *fact)
{
	int64_t machine = lane_machine(lane);
	int64_t upid = fact->pid == NULL_INT ? NULL_INT : fold_upid(fold, lane, fact->pid);
	if (fact->pid != NULL_INT && upid == NULL_INT)
		return;
	int64_t key = level_key(machine, fact, upid);
	struct track *track = track_find(fold, key);
	if (!track) {
		struct track_row row = describe_level(machine, fact, upid);
		row._is_counter = true;
		track = track_add(fold, key, &row);
		track->has_few_values = has_few_values(row.type);
	}
	add_sample(fold, track, fact_row_id(lane, fact, 0), fact->ts, (double)(uint64_t)fact->value,
	           false);
	if (fact->type != COUNTER_GPU_MEMORY)
		return;
	struct memory_level *level =
		ledger_get(fold, LEDGER_MEMORY_LEVELS,
	                   KEY(upid, MEMORY_TOTAL, unique_gpu(machine, fact->unit)));
	level->bytes = fact->value;
	tally_level(fold, level, fact->ts);
}

/* Its track keeps its last value, as in Perfetto, but the level ends. */
static void release_gpu_memory(struct fold *fold, const struct process_fact *end)
{
	const struct chunk *sheet = fold->source->sheets[SHEET_GPU];
	const struct gpu_row *gpus = (const void *)sheet->rows;
	for (size_t i = 0; i < sheet->count; i++) {
		const int64_t *key = KEY(end->upid, MEMORY_TOTAL, gpus[i].id);
		struct memory_level *level = ledger_find(fold, LEDGER_MEMORY_LEVELS, key);
		if (!level)
			continue;
		int64_t samples = level->samples;
		level->bytes = 0;
		tally_level(fold, level, end->ts);
		level->samples = samples;
		level->has_ended = true;
		if (samples > 1)
			ledger_remove(fold, LEDGER_MEMORY_LEVELS, key);
	}
}

static void add_ftrace_level(struct fold *fold, uint32_t lane, const struct counter_fact *fact)
{
	const struct machine_row *machine = &fold->machines[lane_machine(lane)];
	if (fact->ts >= machine->ftrace_start)
		fold_extend_bounds(fold, fact->ts, fact->ts);
	if (fact->ts < machine->ftrace_whole)
		return;
	struct counters *counters = fold->cache;
	bool is_of_cpu = (uint64_t)fact->type <= COUNTER_CPU_IDLE && lane_machine(lane) == 0 &&
	                 (uint64_t)fact->unit < RECENT_CPUS;
	struct track **known = is_of_cpu ? &counters->cpu_tracks[fact->type][fact->unit] : NULL;
	if (likely(known && *known)) {
		add_sample(fold, *known, fact_row_id(lane, fact, 0), fact->ts,
		           (double)(uint64_t)fact->value, false);
		return;
	}
	add_level(fold, lane, fact);
	if (known)
		*known = track_find(fold, level_key(0, fact, NULL_INT));
}

static void add_gpu_sample(struct fold *fold, uint32_t lane, const struct gpu_sample_fact *fact)
{
	struct counters *counters = fold->cache;
	int64_t machine = lane_machine(lane);
	struct recent_counter *recent =
		&counters->recent[((uint64_t)fact->counter + (uint64_t)fact->scope * 257) %
	                          RECENT_COUNTERS];
	if (unlikely(!recent->track || recent->counter != fact->counter ||
	             recent->scope != fact->scope || recent->machine != machine)) {
		const struct gpu_counter *counter =
			map_find(&counters->gpu_counters, KEY(machine, fact->scope, fact->counter));
		*recent = (struct recent_counter){ machine, fact->scope, fact->counter,
			                           counter ? track_find(fold, counter->track_key)
			                                   : NULL,
			                           counter && counter->looks_backward };
	}
	if (recent->track)
		add_sample(fold, recent->track, fact_row_id(lane, fact, 0), fact->ts,
		           (double)fact->int_value + fact->real_value, recent->looks_backward);
	else
		fold_lose(fold, STAT_gpu_counters_missing_spec, lane, fact);
}

static void apply(struct fold *fold, uint32_t lane, const void *fact)
{
	switch (lane_kind(lane)) {
	case FACT_GPU_SAMPLE:
		add_gpu_sample(fold, lane, fact);
		break;
	case FACT_FTRACE_FREQUENCY:
	case FACT_FTRACE_COUNTER:
		add_ftrace_level(fold, lane, fact);
		break;
	case FACT_COUNTER:
		add_level(fold, lane, fact);
		break;
	case FACT_VULKAN_MEMORY:
		add_vulkan_event(fold, lane, fact);
		break;
	case FACT_OBJECT_NAME:
		name_vulkan_object(fold, lane, fact);
		break;
	case FACT_PROCESS_END:
		release_gpu_memory(fold, fact);
		release_vulkan_memory(fold, lane, fact);
		fold_follow_process(fold, lane, fact);
		break;
	default:
		fold_follow_process(fold, lane, fact);
	}
}

static int64_t track_key_of(const struct counter_spec *spec)
{
	return HASH_OF(TRACK_GPU_COUNTER, unique_gpu(spec->machine, spec->gpu),
	               text_hash(spec->name));
}

static void add_gpu_counter_track(struct fold *fold, const struct counter_spec *spec)
{
	struct track_row row = track_describe(spec->machine, TEXT("gpu_counter"), spec->name);
	row._is_counter = true;
	row._unit = spec->unit;
	row._description = spec->description;
	row._ugpu = unique_gpu(spec->machine, spec->gpu);
	row._gpu = spec->gpu;
	struct buffer args = { 0 };
	args_put_text(&args, BYTES("name"), spec->name);
	row.args = pool_add_args(&fold->pool, &args);
	buffer_done(&args);
	track_add(fold, track_key_of(spec), &row);
}

/* Every counter that is described has a track, sampled or not. Of those that share one, the first
 * in its descriptor describes it. */
static void add_gpu_counter_tracks(struct fold *fold, const struct counter_spec *specs,
                                   size_t count)
{
	struct sort_item *items = xmalloc(2 * count * sizeof(*items));
	for (size_t i = 0; i < count; i++)
		items[i] = (struct sort_item){ specs[i].position, &specs[i] };
	const struct sort_item *sorted = sort_items(items, items + count, count);
	for (size_t i = 0; i < count; i++)
		if (!track_find(fold, track_key_of(sorted[i].value)))
			add_gpu_counter_track(fold, sorted[i].value);
	free(items);
}

static void add_groups(struct fold *fold, const struct map *gpu_counters)
{
	const struct chunk *sheet = fold->source->sheets[SHEET_COUNTER_GROUP];
	const struct counter_membership *memberships = (const void *)sheet->rows;
	struct map members = MAP_OF(group_member);
	for (const struct counter_membership *member = memberships;
	     member < memberships + sheet->count; member++) {
		const struct gpu_counter *counter = map_find(
			gpu_counters, KEY(member->machine, member->scope, member->counter));
		const struct track *track = counter ? track_find(fold, counter->track_key) : NULL;
		if (!track || map_find(&members, KEY(track->id, member->group_id)))
			continue;
		map_get(&members, KEY(track->id, member->group_id));
		fold_add_entity(fold, TABLE_COUNTER_GROUP,
		                &(struct counter_group_row){ 0, member->group_id, track->id,
		                                             member->name, member->description });
	}
	map_done(&members);
}

static void resume(struct fold *fold, bool from_start)
{
	struct counters *counters = fold->cache;
	*counters = (struct counters){ MAP_OF(gpu_counter), MAP_OF(residency),
		                       .level_counts = MAP_OF(level_count) };
	struct map *gpu_counters = &counters->gpu_counters;
	const struct chunk *sheet = fold->source->sheets[SHEET_COUNTER_SPEC];
	const struct counter_spec *specs = (const void *)sheet->rows;
	for (const struct counter_spec *spec = specs; spec < specs + sheet->count; spec++) {
		struct gpu_counter counter = { spec->machine, spec->scope, spec->counter,
			                       track_key_of(spec), !spec->looks_forward };
		map_put(gpu_counters, &counter);
		/* The sheet is in order, so the lowest GPU comes first. */
		counter.scope = SCOPE_ANY_GPU;
		if (spec->scope >= 0 &&
		    !map_find(gpu_counters, KEY(spec->machine, SCOPE_ANY_GPU, spec->counter)))
			map_put(gpu_counters, &counter);
	}
	if (from_start) {
		add_gpu_counter_tracks(fold, specs, sheet->count);
		add_groups(fold, gpu_counters);
	}
}

static void tidy(struct fold *fold, uint32_t lane, const struct fact *last)
{
	(void)lane;
	(void)last;
	struct counters *counters = fold->cache;
	memset(counters->recent, 0, sizeof(counters->recent));
	memset(counters->cpu_tracks, 0, sizeof(counters->cpu_tracks));
	fold_tally_map(fold, TALLY_RESIDENCY, &counters->residency);
	fold_tally_map(fold, TALLY_LEVEL_COUNTS, &counters->level_counts);
}

static void done(struct fold *fold)
{
	struct counters *counters = fold->cache;
	map_done(&counters->gpu_counters);
	map_done(&counters->residency);
	map_done(&counters->level_counts);
}

const struct view counters_view = {
	.kinds = DERIVED_KINDS | KIND_BIT(FACT_VULKAN_MEMORY) | KIND_BIT(FACT_GPU_SAMPLE) |
	         KIND_BIT(FACT_COUNTER) | KIND_BIT(FACT_FTRACE_FREQUENCY) |
	         KIND_BIT(FACT_FTRACE_COUNTER) | KIND_BIT(FACT_OBJECT_NAME),
	.recheck_kinds = KIND_BIT(FACT_RECHECK_COUNTERS),
	.segment_facts = 32768,
	.ledgers = { { &allocation_shape, true },
	             { &device_shape, true },
	             { &device_share_shape, true },
	             { &memory_level_shape, true },
	             { &allocation_name_shape, true } },
	.tallies = { &sample_run_shape, &residency_shape, &level_run_shape, &level_count_shape },
	.cache_size = sizeof(struct counters),
	.resume = resume,
	.apply = apply,
	.tidy = tidy,
	.done = done,
};
