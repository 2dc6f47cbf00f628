#include "daemon/reports/metrics.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/reports/words.h"
#include "pipeline/base/glob.h"

#define MEMORY_KINDS "device bound driver total"
#define GPU_NUMBERS "busy_ns busy_pct total_ns stages"

/* One run of a report, whose metrics are named PREFIX.KIND.COLUMN, or without kinds PREFIX.COLUMN.
 */
static const struct family {
	const char *prefix;
	const struct report_type *report;
	const char *by;
	const char *subject_column;
	const char *kind_column, *kinds;
	const char *columns;
} families[] = {
	{ "cpu", &cpu_report, NULL, "process",
	  .columns = "cpu_ns slices mean_ns share_pct core_pct open_ns" },
	{ "sched", &sched_report, "process", "process",
	  .columns = "running_ns runnable_ns preempted_ns blocked_ns io_wait_ns sleeping_ns "
	             "other_ns open_ns wakeups latency_p50_ns latency_p99_ns latency_max_ns" },
	{ "gpu", &gpu_report, NULL, "process", .columns = GPU_NUMBERS },
	{ "gpu.pass", &gpu_report, "pass", "process", .columns = GPU_NUMBERS },
	{ "counters", &counters_report, NULL, "name",
	  .columns = "samples covered_ns min mean max first last sum max_gap_ns" },
	{ "memory", &memory_report, NULL, "process", "kind", MEMORY_KINDS,
	  "start_bytes end_bytes peak_bytes mean_bytes allocs frees unmatched_frees" },
	{ "leaks", &leaks_report, NULL, "process", "kind", MEMORY_KINDS,
	  "growing growth_bytes bytes_per_s live_count live_bytes" },
	{ "frames", &frames_report, NULL, "layer", "source", "timeline buffer",
	  "frames fps p50_ns p90_ns p99_ns max_ns stutters slow_pct janky dropped" },
};

struct conversion {
	struct report_sink sink;
	const struct metrics_request *request;
	const struct family *family;
	const struct column *const *columns;
	size_t n_columns;
	struct pool pool;
};

static char *name_of(const struct family *family, struct bytes kind, struct bytes column)
{
	return xasprintf("%s.%.*s%s%.*s", family->prefix, (int)bytes_size(kind), kind.at,
	                 bytes_size(kind) ? "." : "", (int)bytes_size(column), column.at);
}

static bool is_wanted(const char *globs, const char *name)
{
	return !globs || globs_match(globs, name);
}

static bool is_family_wanted(const struct family *family, const char *globs)
{
	bool wanted = false;
	const char *kinds = family->kinds ? family->kinds : "";
	struct bytes kind;
	words_take(&kinds, &kind);
	do {
		const char *columns = family->columns;
		for (struct bytes column; !wanted && words_take(&columns, &column);) {
			char *name = name_of(family, kind, column);
			wanted = is_wanted(globs, name);
			free(name);
		}
	} while (words_take(&kinds, &kind));
	return wanted;
}

int metrics_check_globs(const char *globs, struct error *error)
{
	while (globs && *globs) {
		char *glob = xstrndup(globs, strcspn(globs, ","));
		globs += strlen(glob) + (globs[strlen(glob)] == ',');
		bool is_known = false;
		for (size_t i = 0; i < ARRAY_SIZE(families); i++)
			is_known |= is_family_wanted(&families[i], glob);
		if (!is_known)
			error_set(error, -EINVAL,
			          "there is no metric '%s'; `gtracectl metrics` lists those of a "
			          "session",
			          glob);
		free(glob);
	}
	return error->code;
}

static void take_columns(struct report_sink *sink, const struct column *const *columns,
                         size_t count)
{
	struct conversion *self = CONTAINER_OF(sink, struct conversion, sink);
	self->columns = columns;
	self->n_columns = count;
}

/* The column's index, or n_columns. */
static size_t find_column(const struct conversion *self, struct bytes name)
{
	size_t index = 0;
	while (index < self->n_columns && !bytes_equal(name, self->columns[index]->name))
		index++;
	return index;
}

static const struct text *text_in(const struct conversion *self, const union cell *cells,
                                  const char *name)
{
	size_t index = name ? find_column(self, string_bytes(name)) : self->n_columns;
	return index < self->n_columns ? cells[index].text : NULL;
}

static const struct text *subject_of(struct conversion *self, const union cell *cells)
{
	const struct text *subject = text_in(self, cells, self->family->subject_column);
	if (self->family->report != &gpu_report)
		return subject;
	if (self->family->by)
		subject = pool_printf(&self->pool, "%.*s/%.*s", TEXT_PRINTF(subject),
		                      TEXT_PRINTF(text_in(self, cells, "render_pass_name")));
	int64_t gpu = cells[find_column(self, string_bytes("gpu"))].integer;
	return gpu > 0 ? pool_printf(&self->pool, "%.*s (GPU %" PRId64 ")", TEXT_PRINTF(subject),
	                             gpu)
	               : subject;
}

static void read_value(struct conversion *self, const union cell *cells, struct bytes column,
                       struct metric *metric)
{
	size_t index = find_column(self, column);
	if (index == self->n_columns) { /* growing, which is the verdict as a number */
		struct bytes verdict = text_bytes(text_in(self, cells, "verdict"));
		metric->value.integer = bytes_equal(verdict, "unknown")
		                                ? NULL_INT
		                                : bytes_equal(verdict, "growing");
		return;
	}
	const char *unit = unit_of_column(self->columns[index]->name);
	metric->value = cells[index];
	metric->is_real =
		self->columns[index]->type == TYPE_REAL && cells[index].integer != NULL_INT;
	metric->unit = unit                             ? pool_add_string(&self->pool, unit)
	               : bytes_equal(column, "samples") ? NULL
	                                                : text_in(self, cells, "unit");
}

static bool take_row(struct report_sink *sink, const union cell *cells)
{
	struct conversion *self = CONTAINER_OF(sink, struct conversion, sink);
	const struct metrics_request *request = self->request;
	const struct text *subject = subject_of(self, cells);
	struct bytes kind = text_bytes(text_in(self, cells, self->family->kind_column));
	const char *columns = self->family->columns;
	for (struct bytes column; words_take(&columns, &column);) {
		char *name = name_of(self->family, kind, column);
		struct metric metric = { name, subject,
			                 .is_lossy = cells[self->n_columns - 1].integer };
		read_value(self, cells, column, &metric);
		if (is_wanted(request->globs, name))
			request->visit(request->context, &metric);
		free(name);
	}
	return true;
}

static void take_note(struct report_sink *sink, const char *text)
{
	const struct metrics_request *request =
		CONTAINER_OF(sink, struct conversion, sink)->request;
	if (request->note)
		request->note(request->context, text);
}

int metrics_compute(const struct metrics_request *request, struct error *error)
{
	for (const struct family *family = families;
	     family < families + ARRAY_SIZE(families) && error->code == 0; family++) {
		struct conversion self = { { take_columns, take_row, take_note },
			                   request,
			                   .family = family };
		struct report_option by = { "by", family->by };
		if (is_family_wanted(family, request->globs))
			report_run(family->report,
			           &(struct report_request){ request->reader, request->window, &by,
			                                     family->by != NULL, true, &self.sink },
			           error);
		pool_done(&self.pool);
	}
	return error->code;
}
