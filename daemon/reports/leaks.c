/* The leaks report (docs/reports-memory.md). */
#include <errno.h>
#include <inttypes.h>

#include "daemon/reports/memory_levels.h"
#include "pipeline/base/time.h"
#include "sinks/store/moment.h"

#define DEFAULT_MIN_GROWTH ((int64_t)MIB)

/* clang-format off */
#define LEAK_LINE_COLUMNS(X) \
	X(INT, pid) X(TEXT, process) X(TEXT, kind) X(TEXT, verdict) \
	X(INT, growth_bytes) X(REAL, bytes_per_s) X(INT, live_count) X(INT, live_bytes) X(TEXT, trend)
SHAPE(leak_line, LEAK_LINE_COLUMNS, 0);

#define ALLOCATION_LINE_COLUMNS(X) \
	X(INT, ts) X(INT, pid) X(TEXT, process) X(TEXT, kind) X(TEXT, type) X(INT, handle) \
	X(INT, size_bytes) X(INT, age_ns) X(TEXT, function) X(TEXT, name)
SHAPE(allocation_line, ALLOCATION_LINE_COLUMNS, 0);
/* clang-format on */

#define SUMMARY "pid process kind verdict growth_bytes bytes_per_s live_count live_bytes"

struct leaks {
	struct report *report;
	struct level_set set;
	bool lists;
	int64_t judged_at;     /* what ages count up to */
	int64_t release_limit; /* releases before this count */
	int64_t min_growth;
	struct fold *fold;
	struct pool names;
};

static void list_allocation(struct leaks *leaks, const struct live_allocation *live,
                            const struct text *name)
{
	const struct report_process *process = report_process(leaks->report, live->upid);
	struct allocation_line line = {
		.ts = live->ts,
		.pid = process->pid,
		.process = process->name,
		.kind = memory_kind_name(live->kind),
		.type = memory_type_name(leaks->report, live->kind, live->type),
		.handle = live->handle,
		.size_bytes = live->size,
		.age_ns = leaks->judged_at - live->ts,
		.function = live->function,
		.name = name,
	};
	report_row(leaks->report, &line);
}

static void visit_allocation(void *context, const void *entry)
{
	struct leaks *leaks = context;
	struct report *report = leaks->report;
	struct live_allocation live;
	if (!read_live_allocation(leaks->fold, entry, report->window.since, report->window.limit,
	                          &live))
		return;
	struct level_group *group = level_set_find(&leaks->set, live.upid, live.kind);
	if (!group)
		return;
	if (pool_size(&leaks->names) > MIB)
		pool_done(&leaks->names);
	const struct text *name = leaks->lists || report->name_glob
	                                  ? live_allocation_name(leaks->fold, &live, &leaks->names)
	                                  : NULL;
	if (!glob_matches(report->name_glob, name))
		return;
	group->live_count++;
	group->live_bytes = wrapping_add(group->live_bytes, live.size);
	if (leaks->lists)
		list_allocation(leaks, &live, name);
}

static bool has_identities(const struct level_group *group)
{
	return group->kind != MEMORY_TOTAL && group->unidentified == 0;
}

/* Where nothing was carried into the window, all that is live at its end was made in it. */
static bool levels_tell_what_is_live(const struct leaks *leaks)
{
	const struct report *report = leaks->report;
	if (leaks->lists || report->name_glob || leaks->release_limit != report->window.limit)
		return false;
	const struct level_group *group;
	MAP_FOREACH(group, &leaks->set.groups)
		if (has_identities(group) && group->carries_allocations)
			return false;
	return true;
}

static void find_live_allocations(struct leaks *leaks)
{
	if (levels_tell_what_is_live(leaks)) {
		struct level_group *group;
		MAP_FOREACH(group, &leaks->set.groups) {
			group->live_count = group->allocs - group->frees;
			group->live_bytes = group->bytes;
		}
		return;
	}
	struct moment moment;
	leaks->fold =
		moment_open(&moment, leaks->report->reader, VIEW_COUNTERS, leaks->release_limit);
	moment_visit_since(&moment, LEDGER_ALLOCATIONS, leaks->report->window.since,
	                   visit_allocation, leaks);
	moment_close(&moment);
}

/* The window may have seen the one sample of a level, and its end. The rest of the session decides.
 */
static void count_samples_of_quiet_levels(struct leaks *leaks)
{
	bool any_is_quiet = false;
	struct level_group *group;
	MAP_FOREACH(group, &leaks->set.groups) {
		any_is_quiet |= group->samples < MANY_SAMPLES;
		group->samples = group->samples < MANY_SAMPLES ? 0 : group->samples;
	}
	if (!any_is_quiet)
		return;
	struct moment moment;
	struct fold *fold = moment_open(&moment, leaks->report->reader, VIEW_COUNTERS, INT64_MAX);
	const struct level_member *member;
	MAP_FOREACH(member, &leaks->set.members) {
		const struct memory_level *level = ledger_find(
			fold, LEDGER_MEMORY_LEVELS, KEY(member->upid, member->kind, member->type));
		if (member->group)
			member->group->samples += level ? level->samples : MANY_SAMPLES;
	}
	moment_close(&moment);
}

static bool is_known_in_the_last_three_parts(const struct leaks *leaks,
                                             const struct level_group *group)
{
	return window_length(&leaks->report->window) >= MAX_PARTS &&
	       group->known_from <= level_set_part(&leaks->set, 1).since;
}

static bool is_growing(const struct leaks *leaks, const struct level_extremes parts[MAX_PARTS])
{
	return parts[1].min < parts[2].min && parts[2].min < parts[3].min &&
	       (__int128_t)parts[3].min - parts[1].max >= leaks->min_growth;
}

static void add_line(struct leaks *leaks, const struct level_group *group)
{
	struct report *report = leaks->report;
	struct leak_line line = {
		.pid = group->process->pid,
		.process = group->process->name,
		.kind = memory_kind_name(group->kind),
		.verdict = TEXT("unknown"),
		.growth_bytes = NULL_INT,
		.bytes_per_s = NULL_REAL,
		.live_count = has_identities(group) ? group->live_count : NULL_INT,
		.live_bytes = has_identities(group) ? group->live_bytes : NULL_INT,
		.trend = group->trend ? sparkline_text(group->trend, &report->pool) : NULL,
	};
	if (is_known_in_the_last_three_parts(leaks, group)) {
		line.growth_bytes = wrapping_sub(group->parts[3].min, group->parts[1].min);
		line.bytes_per_s = (double)line.growth_bytes * 2 * NS_PER_SECOND /
		                   (double)window_length(&report->window);
		if (!report->is_lossy && group->samples != 1)
			line.verdict = is_growing(leaks, group->parts) ? TEXT("growing")
			                                               : TEXT("no_growth");
	}
	report_row(report, &line);
}

/* What a reader would otherwise take for a clean bill of health. */
static void note_blind_spots(const struct leaks *leaks)
{
	struct report *report = leaks->report;
	const struct report_process *ended = NULL;
	int64_t unidentified = 0;
	const struct level_group *group;
	MAP_FOREACH(group, &leaks->set.groups) {
		unidentified += group->unidentified;
		if (window_holds(&report->window, group->process->end_ts) &&
		    (!ended || group->process->end_ts < ended->end_ts))
			ended = group->process;
	}
	if (ended && !report->request->merges_namesakes)
		report_note(report,
		            "process %" PRId64 " ended in this window, which released its memory; "
		            "--until %" PRId64 " shows it before that",
		            ended->pid, ended->end_ts);
	if (leaks->lists && unidentified > 0)
		report_note(report,
		            "%" PRId64
		            " of the window's allocations cannot be listed, as their driver "
		            "gives nothing to tell them apart",
		            unidentified);
}

static void read_options(struct leaks *leaks)
{
	struct report *report = leaks->report;
	int64_t freed_by = report_time(report, "freed_by", NULL_INT);
	leaks->lists = report_option(report, "list");
	leaks->min_growth = report_size(report, "min_growth", DEFAULT_MIN_GROWTH);
	leaks->judged_at = report->window.until;
	leaks->release_limit = report->window.limit;
	if (leaks->lists)
		report_refuse(report, "min_growth", "with --list");
	if (freed_by == NULL_INT)
		return;
	if (freed_by < report->window.until)
		error_set(
			report->error, -EINVAL,
			"--freed-by is before the window's end; give an --until that is no later");
	leaks->judged_at = MIN(freed_by, reader_bounds(report->reader).end_ts);
	leaks->release_limit = saturating_add(freed_by, 1);
}

static void run(struct report *report)
{
	struct leaks leaks = { .report = report };
	read_options(&leaks);
	leaks.set =
		(struct level_set){ .report = report,
		                    .wants_trend = !leaks.lists && report_option(report, "trend"),
		                    .n_parts = leaks.lists ? 1 : MAX_PARTS };
	level_set_read(&leaks.set);
	note_blind_spots(&leaks);
	if (leaks.lists)
		report_table(report, &allocation_line_shape,
		             "ts pid process kind type handle size_bytes age_ns function name",
		             "size_bytes");
	else
		report_table(report, &leak_line_shape,
		             leaks.set.wants_trend ? SUMMARY " trend" : SUMMARY, "growth_bytes");
	if (leaks.set.groups.count > 0)
		find_live_allocations(&leaks);
	if (!leaks.lists) {
		count_samples_of_quiet_levels(&leaks);
		const struct level_group *group;
		MAP_FOREACH(group, &leaks.set.groups)
			add_line(&leaks, group);
	}
	level_set_done(&leaks.set);
	pool_done(&leaks.names);
}

const struct report_type leaks_report = { "leaks", "list freed_by min_growth pid process name gpu",
	                                  run };
