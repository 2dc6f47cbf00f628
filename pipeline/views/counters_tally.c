#include "pipeline/views/counters.h"

SHAPE_DEFINE(sample_run, SAMPLE_RUN_COLUMNS, 1);
SHAPE_DEFINE(residency, RESIDENCY_COLUMNS, 2);
SHAPE_DEFINE(memory_level, MEMORY_LEVEL_COLUMNS, 3);
SHAPE_DEFINE(level_run, LEVEL_RUN_COLUMNS, 3);
SHAPE_DEFINE(level_count, LEVEL_COUNT_COLUMNS, 3);

bool has_few_values(const struct text *track_type)
{
	struct bytes type = text_bytes(track_type);
	return bytes_equal(type, "cpu_frequency") || bytes_equal(type, "cpu_idle") ||
	       bytes_equal(type, "gpu_frequency");
}

void residency_add(struct map *residency, int64_t track_id, double value, int64_t dur)
{
	if (dur <= 0 || isnan(value))
		return;
	/* Adding zero makes one value of 0.0 and -0.0. */
	const int64_t key[] = { track_id, REAL_CELL(value + 0.0).integer };
	struct residency *row = map_find(residency, key);
	if (unlikely(!row))
		row = map_get(residency, key);
	row->dur += dur;
}

/* A track or a level notes where its latest run is. That may be in an earlier tally, so the caller
 * checks that what is there now is its own. */
static void *run_at(const struct buffer *runs, int64_t index, size_t size)
{
	return (size_t)index * size < runs->size ? runs->data + (size_t)index * size : NULL;
}

static int64_t append_run(struct buffer *runs, const void *run, size_t size)
{
	buffer_append(runs, run, size);
	return (int64_t)(runs->size / size) - 1;
}

static bool may_extend(const struct counters_focus *focus, int64_t first_ts, int64_t ts)
{
	return !focus || ts - first_ts <= focus->longest_run;
}

static bool wants_residency(const struct counters_focus *focus, const struct track *track)
{
	if (focus && focus->residents)
		return map_find(focus->residents, KEY(track->id));
	return track->has_few_values;
}

void tally_sample(struct fold *fold, struct track *track, int64_t ts, double value,
                  bool looks_backward)
{
	const struct counters_focus *focus = fold->focus;
	struct buffer *runs = &fold->tallies[TALLY_SAMPLE_RUNS];
	struct sample_run *run = run_at(runs, track->run, sizeof(*run));
	if (likely(run && run->track_id == track->id && may_extend(focus, run->first_ts, ts))) {
		double held = run->looks_backward ? value : run->last_sample;
		sample_run_cover(run, held, ts - run->last_ts);
		if (run->looks_backward && !isnan(value))
			run->sum += value;
		if (wants_residency(focus, track))
			residency_add(&((struct counters *)fold->cache)->residency, track->id, held,
			              ts - run->last_ts);
		run->samples++;
		run->last_ts = ts;
		run->last_sample = value;
	} else if (!focus || !focus->only_levels) {
		/* Counters that share a track all look the way that its first sample does. */
		if (track->row == NO_ROW)
			track->looks_backward = looks_backward;
		struct sample_run first = { track->id,           track->looks_backward,
			                    .samples = 1,        .first_ts = ts,
			                    .last_ts = ts,       .first_sample = value,
			                    .last_sample = value };
		track->run = append_run(runs, &first, sizeof(first));
	}
	track->sampled_at = ts;
	track->value = track->looks_backward ? 0 : value;
}

void tally_level(struct fold *fold, struct memory_level *level, int64_t ts)
{
	if (!fold_wants(fold, SWEEP))
		return;
	struct buffer *runs = &fold->tallies[TALLY_LEVEL_RUNS];
	struct level_run *run = run_at(runs, level->run, sizeof(*run));
	int64_t bytes = level->bytes;
	level->samples = MIN(level->samples + 1, MANY_SAMPLES);
	if (!run || run->upid != level->upid || run->kind != level->kind ||
	    run->type != level->type || !may_extend(fold->focus, run->first_ts, ts)) {
		struct level_run first = { level->upid, level->kind, level->type, 1,     ts, ts,
			                   bytes,       bytes,       bytes,       bytes, 0 };
		level->run = append_run(runs, &first, sizeof(first));
		return;
	}
	run->samples++;
	run->weighted += (double)run->last * (double)(ts - run->last_ts);
	run->last_ts = ts;
	run->last = bytes;
	run->min = MIN(run->min, bytes);
	run->max = MAX(run->max, bytes);
}

struct level_count *level_count_of(struct fold *fold, int64_t upid, enum memory_kind kind,
                                   int64_t type)
{
	struct map *counts = &((struct counters *)fold->cache)->level_counts;
	struct level_count *count = map_find(counts, KEY(upid, kind, type));
	return count ? count : map_get(counts, KEY(upid, kind, type));
}
