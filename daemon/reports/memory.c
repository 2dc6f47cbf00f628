/* The memory report (docs/reports-memory.md). */
#include "daemon/reports/memory_levels.h"

/* clang-format off */
#define MEMORY_LINE_COLUMNS(X) \
	X(INT, pid) X(TEXT, process) X(TEXT, kind) X(TEXT, type) \
	X(INT, start_bytes) X(INT, end_bytes) X(INT, peak_bytes) X(INT, mean_bytes) \
	X(INT, allocs) X(INT, frees) X(INT, unmatched_frees) X(TEXT, trend)
SHAPE(memory_line, MEMORY_LINE_COLUMNS, 0);
/* clang-format on */

static int64_t mean_of(const struct level_group *group, const struct window *window)
{
	int64_t known = window->until - group->known_from;
	double mean = group->weighted / (double)MAX(known, 1);
	return known > 0 && fabs(mean) < 0x1p63 ? llround(mean) : NULL_INT;
}

static int64_t peak_of(const struct level_group *group)
{
	int64_t peak = group->bytes;
	if (group->parts[0].max != NULL_INT)
		peak = MAX(peak, group->parts[0].max);
	return group->start == NULL_INT ? peak : MAX(peak, group->start);
}

static void add_line(struct report *report, const struct level_group *group)
{
	bool has_counts = group->kind != MEMORY_TOTAL;
	struct memory_line line = {
		.pid = group->process->pid,
		.process = group->process->name,
		.kind = memory_kind_name(group->kind),
		.type = memory_type_name(report, group->kind, group->type),
		.start_bytes = group->start,
		.end_bytes = group->bytes,
		.peak_bytes = peak_of(group),
		.mean_bytes = mean_of(group, &report->window),
		.allocs = has_counts ? group->allocs : NULL_INT,
		.frees = has_counts ? group->frees : NULL_INT,
		.unmatched_frees = has_counts ? group->unmatched_frees : NULL_INT,
		.trend = group->trend ? sparkline_text(group->trend, &report->pool) : NULL,
	};
	report_row(report, &line);
}

static void run(struct report *report)
{
	struct level_set set = { .report = report,
		                 .by_type = report_choice(report, "by", "process type", 0) == 1,
		                 .wants_trend = report_option(report, "trend"),
		                 .n_parts = 1 };
	level_set_read(&set);
	const struct text *names = pool_printf(
		&report->pool,
		"pid process kind %s start_bytes end_bytes peak_bytes mean_bytes allocs frees "
		"unmatched_frees %s",
		set.by_type ? "type" : "", set.wants_trend ? "trend" : "");
	report_table(report, &memory_line_shape,
	             pool_add_terminated(&report->pool, text_bytes(names)), "end_bytes");
	const struct level_group *group;
	MAP_FOREACH(group, &set.groups)
		add_line(report, group);
	level_set_done(&set);
}

const struct report_type memory_report = { "memory", "by pid process gpu", run };
