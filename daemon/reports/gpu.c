/* The gpu report. Each of its rows is the union of one or more *parts*: groups of stages that the
 * filters take or leave whole. A segment's tally has what each part added to its own union, which
 * is also what it added to the row's unless another part was busy meanwhile. Segments where that
 * may be so, and those at the window's edges, are read stage by stage. */
#include "daemon/reports/gpu.h"

#include <errno.h>

/* A driver may give every stage a name of its own. */
#define MAX_ROWS 250000
#define MAX_CACHED_PARTS 65536

/* clang-format off */
#define GPU_USAGE_COLUMNS(X) \
	X(INT, key) \
	X(INT, gpu) X(INT, pid) X(TEXT, process) X(TEXT, queue) X(TEXT, stage) \
	X(INT, render_pass) X(TEXT, render_pass_name) \
	X(INT, busy_ns) X(REAL, busy_pct) X(INT, total_ns) X(INT, stages) \
	X(INT, cover) X(INT, covering_part) \
	X(INT, tallied_in) /* the segment, plus 1 */
SHAPE(gpu_usage, GPU_USAGE_COLUMNS, 1);
/* clang-format on */

struct part {
	int64_t key;
	struct gpu_usage *usage; /* NULL if it is filtered out */
};
MAP_SHAPE(part, 1);

struct queue_track {
	int64_t id, ugpu;
	const struct text *name;
};
MAP_SHAPE(queue_track, 1);

struct gpu_sums {
	struct report *report;
	unsigned row_traits, part_traits;
	int grouping; /* the one with the parts' traits, or N_GROUPINGS */
	struct map usages, parts, tracks;
	struct stored_tally tally;
};

static bool is_selected(const struct gpu_sums *self, const struct stage_group *group)
{
	struct report *report = self->report;
	return number_set_has(&report->gpus, (uint32_t)group->ugpu) &&
	       number_set_has(&report->machines, group->ugpu >> 32) &&
	       report_process(report, group->upid)->is_selected &&
	       glob_matches(report->name_glob, group->name);
}

static struct gpu_usage *usage_for(struct gpu_sums *self, const struct stage_group *part)
{
	struct report *report = self->report;
	struct stage_group group = stage_group_widen(part, self->row_traits);
	group.upid = report_process(report, group.upid)->group;
	int64_t key = stage_group_key(&group);
	struct gpu_usage *usage = map_find(&self->usages, &key);
	if (usage)
		return usage;
	const struct report_process *process = report_process(report, group.upid);
	usage = map_put(&self->usages, &(struct gpu_usage){ key, (uint32_t)group.ugpu, process->pid,
	                                                    process->name, group.queue, group.name,
	                                                    .render_pass_name = group.pass_name });
	row_move_texts(&gpu_usage_shape, usage, &report->pool);
	return usage;
}

static const struct part *part_for(struct gpu_sums *self, const struct stage_group *group)
{
	int64_t key = stage_group_key(group);
	const struct part *part = map_find(&self->parts, &key);
	return part ? part
	            : map_put(&self->parts,
	                      &(struct part){ key, is_selected(self, group) ? usage_for(self, group)
	                                                                    : NULL });
}

static void add_sums(const struct part *part, const struct stage_group *group)
{
	struct gpu_usage *usage = part->usage;
	usage->render_pass =
		usage->stages == 0 || usage->render_pass == group->pass ? group->pass : NULL_INT;
	usage->busy_ns += group->busy_ns;
	usage->total_ns = saturating_add(usage->total_ns, group->total_ns);
	usage->stages += group->stages;
	if (group->cover > usage->cover) {
		usage->cover = group->cover;
		usage->covering_part = part->key;
	}
}

static const struct queue_track *track_of(struct gpu_sums *self, int64_t id)
{
	struct queue_track *track = map_find(&self->tracks, &id);
	if (track)
		return track;
	size_t index;
	struct page *page = reader_find(self->report->reader, TABLE_TRACK, id, &index);
	track = map_get(&self->tracks, &id);
	if (page) {
		const struct track_row *row = (const void *)page_row(page, index);
		track->ugpu = row->_ugpu;
		track->name = pool_add_text(&self->report->pool, row->name);
	}
	page_unpin(page);
	return track;
}

static void add_stage(struct gpu_sums *self, const struct gpu_slice_row *row)
{
	const struct window *window = &self->report->window;
	int64_t end = saturating_add(row->ts, row->dur);
	if (!window_counts(window, row->ts, end))
		return;
	const struct queue_track *track = track_of(self, row->track_id);
	struct stage_group stage = stage_group_of(track->ugpu, row->upid, track->name, row->name,
	                                          row->render_pass, row->render_pass_name);
	stage = stage_group_widen(&stage, self->part_traits);
	const struct part *part = part_for(self, &stage);
	if (!part->usage)
		return;
	stage.cover = part->usage->cover;
	stage.busy_ns =
		extend_cover(&stage.cover, MAX(row->ts, window->since), MIN(end, window->until));
	stage.total_ns = window_clip(window, row->ts, end);
	stage.stages = 1;
	add_sums(part, &stage);
}

static void add_stages(struct gpu_sums *self, int64_t index)
{
	struct page *page = reader_load_part(self->report->reader, TABLE_GPU_SLICE, VIEW_GPU, index,
	                                     (struct time_range){ 0, self->report->window.limit });
	for (size_t i = 0; page && i < page->count; i++) {
		const struct gpu_slice_row *row = (const void *)page_row(page, i);
		if (gpu_slice_kind(row) == FACT_RENDER_STAGE)
			add_stage(self, row);
	}
	page_unpin(page);
}

/* NULL unless the group is a part that the filters take. */
static const struct part *tallied_part(struct gpu_sums *self, const struct stage_group *group)
{
	const struct part *part = group->traits == self->part_traits ? part_for(self, group) : NULL;
	return part && part->usage ? part : NULL;
}

/* Returns false, having added nothing, if two parts of a row may overlap in the segment. */
static bool add_tally(struct gpu_sums *self, int64_t index, int64_t first_ts)
{
	const struct buffer *groups = stored_tally_load(&self->tally, self->report->reader,
	                                                VIEW_GPU, index, TALLY_STAGE_GROUPS);
	TALLY_FOREACH(stage_group, group, groups) {
		const struct part *part = tallied_part(self, group);
		if (!part)
			continue;
		struct gpu_usage *usage = part->usage;
		if (usage->tallied_in == index + 1 ||
		    (usage->cover > first_ts && usage->covering_part != part->key))
			return false;
		usage->tallied_in = index + 1;
	}
	TALLY_FOREACH(stage_group, group, groups) {
		const struct part *part = tallied_part(self, group);
		if (part)
			add_sums(part, group);
	}
	return true;
}

static void add_segment(struct gpu_sums *self, int64_t index)
{
	const struct window *window = &self->report->window;
	struct stage_outline outline = stage_outline_of(self->report->reader, index);
	if (outline.reach < window->since)
		return;
	struct segment segment = *reader_segment(self->report->reader, VIEW_GPU, index);
	bool is_inside = segment.first_ts >= window->since && segment.last.ts < window->limit &&
	                 outline.reach <= window->until;
	bool is_tallied = self->grouping < N_GROUPINGS && !(outline.left_out >> self->grouping & 1);
	if (!is_inside || !is_tallied || !add_tally(self, index, segment.first_ts))
		add_stages(self, index);
	if (self->parts.count > MAX_CACHED_PARTS)
		map_done(&self->parts);
	if (self->usages.count > MAX_ROWS)
		error_set(self->report->error, -E2BIG,
		          "the stages fall into over %d groups; narrow the window, or give --name",
		          MAX_ROWS);
}

static void choose_parts(struct gpu_sums *self)
{
	const struct report *report = self->report;
	unsigned traits = self->row_traits | (report->name_glob ? SAME_NAME : 0) |
	                  (report->pids.count || report->process_glob ? SAME_PROCESS : 0);
	while (self->grouping < N_GROUPINGS && traits & ~stage_groupings[self->grouping])
		self->grouping++;
	self->part_traits = self->grouping < N_GROUPINGS ? stage_groupings[self->grouping] : traits;
}

static void report_stages(struct report *report, unsigned traits)
{
	const struct window *window = &report->window;
	struct gpu_sums self = { report, traits, .usages = MAP_OF(gpu_usage), .parts = MAP_OF(part),
		                 .tracks = MAP_OF(queue_track) };
	choose_parts(&self);
	struct page_range range = stage_segments(report->reader, window->since, window->limit - 1);
	int64_t carried;
	if (find_carried_page(report->reader, &carried))
		add_stages(&self, carried);
	for (int64_t index = range.first; index < range.end && !report_has_failed(report); index++)
		add_segment(&self, index);

	struct gpu_usage *usage;
	MAP_FOREACH(usage, &self.usages) {
		usage->busy_pct = percent_of(usage->busy_ns, window_length(window));
		report_row(report, usage);
	}
	map_done(&self.usages);
	map_done(&self.parts);
	map_done(&self.tracks);
	stored_tally_done(&self.tally);
}

#define SUMS " busy_ns busy_pct total_ns stages"

static void run(struct report *report)
{
	static const struct {
		unsigned traits;
		const char *columns;
	} choices[] = {
		{ SAME_PROCESS, "gpu pid process" SUMS },
		{ 0, "gpu" SUMS },
		{ SAME_QUEUE, "gpu queue" SUMS },
		{ SAME_PROCESS | SAME_NAME, "gpu pid process stage" SUMS },
		{ SAME_PROCESS | SAME_PASS, "gpu pid process render_pass render_pass_name" SUMS },
	};
	size_t by = (size_t)report_choice(report, "by", "process gpu queue stage pass submit", 0);
	if (by == ARRAY_SIZE(choices)) {
		report_submits(report);
		return;
	}
	report_table(report, &gpu_usage_shape, choices[by].columns, "busy_ns");
	if (!session_has_facts(report->reader, FACT_RENDER_STAGE)) {
		report_lacks_source(report, "render stages", "gpu.renderstages");
		return;
	}
	report_mind_losses(report, SOURCE_GPU_SLICES);
	/* A handle means nothing in another run. */
	unsigned ignored = report->request->merges_namesakes ? SAME_PASS & ~SAME_PASS_NAME : 0;
	report_stages(report, choices[by].traits & ~ignored);
}

const struct report_type gpu_report = { "gpu", "by pid process name gpu", run };
