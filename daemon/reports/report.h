/* What the reports share (docs/reports.md): options, filters, names, losses and the table. After a
 * failure, which is in the report's error, these all do nothing or find nothing. */
#pragma once

#include "daemon/reports/window.h"
#include "pipeline/base/map.h"
#include "pipeline/base/quantity.h"

#define REPORT_MAX_COLUMNS (SHAPE_MAX_COLUMNS + 1)
#define NULL_REAL (((union cell){ .integer = NULL_INT }).real)

struct report_option {
	const char *key, *value; /* a flag's value is "" */
};

/* Takes a report's table. The columns last as long as the report, and cells as long as the call. */
struct report_sink {
	void (*columns)(struct report_sink *sink, const struct column *const *columns,
	                size_t count);
	/* Returns false to end the report. */
	bool (*row)(struct report_sink *sink, const union cell *cells);
	void (*note)(struct report_sink *sink, const char *text);
};

struct report_request {
	struct reader *reader;
	struct window window;
	const struct report_option *options;
	size_t n_options;
	/* For metrics: processes of one name are one group, as are layers of one subject. */
	bool merges_namesakes;
	struct report_sink *sink;
};

/* Ranges of numbers, such as 0-3,7. One with none selects everything. */
struct number_set {
	struct number_range {
		int64_t first, last;
	} * ranges;
	size_t count;
};

struct report {
	struct reader *reader;
	struct window window;
	const struct report_request *request;
	struct error *error;
	struct pool pool; /* for texts that must last as long as the report */

	/* The filters. */
	struct number_set pids, tids, cpus, gpus, machines;
	const char *process_glob, *name_glob;
	size_t limit; /* SIZE_MAX if there is none */

	bool is_lossy;
	struct map processes, threads, namesakes;
	struct report_table *table;
};

struct report_type {
	const char *name;
	const char
		*options; /* separated by spaces; besides the window's, machine, limit and trend */
	void (*run)(struct report *report);
};

extern const struct report_type cpu_report, sched_report, gpu_report, counters_report, log_report,
	memory_report, leaks_report, frames_report;

/* NULL if there is none. */
const struct report_type *report_type_find(struct bytes name);
int report_run(const struct report_type *type, const struct report_request *request,
               struct error *error);

static inline bool report_has_failed(const struct report *report)
{
	return report->error->code < 0;
}

void report_note(struct report *report, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Says which of Perfetto's data sources a report with no rows needs. */
void report_lacks_source(struct report *report, const char *what, const char *data_source);

/* If not, it says so. */
bool report_has_scheduling(struct report *report);

/* Options (report_options.c). Each fails the report as wrong usage if the value is not of its kind.
 */

const char *report_option_find(const struct report_option *options, size_t count, const char *key);
/* NULL if it was not given. */
const char *report_option(const struct report *report, const char *key);
/* The index among the choices, which are separated by spaces; `otherwise` if it was not given. */
int report_choice(struct report *report, const char *key, const char *choices, int otherwise);
int64_t report_count(struct report *report, const char *key, int64_t otherwise);
int64_t report_span(struct report *report, const char *key, int64_t otherwise);
int64_t report_size(struct report *report, const char *key, int64_t otherwise);
int64_t report_time(struct report *report, const char *key, int64_t otherwise);
/* Fails if any of these options was given, as they do not apply `when`, such as "with --list". */
void report_refuse(struct report *report, const char *keys, const char *when);
void report_read_options(struct report *report, const struct report_type *type);

/* A NULL number or text passes only where there is no filter. */
bool number_set_has(const struct number_set *set, int64_t number);
bool glob_matches(const char *glob, const struct text *text);

/* Processes and threads (report_names.c). Each lasts as long as the report. */

struct report_process {
	int64_t upid;
	int64_t group; /* what to group by: its upid, or that of a namesake */
	int64_t pid;
	const struct text *name;
	int64_t end_ts;
	int64_t machine;
	int64_t is_selected; /* by --pid, --process and --machine */
};

struct namesake {
	int64_t name_hash, upid;
};

struct report_thread {
	int64_t utid;
	int64_t tid;
	const struct text *name;
	int64_t is_idle;
	const struct report_process *process;
	int64_t is_selected; /* by its process's filters, --tid and --name */
};

/* A NULL upid gives a process that is NULL throughout, and selected unless by --pid or --process.
 */
const struct report_process *report_process(struct report *report, int64_t upid);
const struct report_thread *report_thread(struct report *report, int64_t utid);
/* Likewise, for one that is wanted only once. Its name goes in the pool. */
struct report_thread report_read_thread(struct report *report, int64_t utid, struct pool *pool);

/* Losses (report_losses.c). */

enum report_source {
	SOURCE_FTRACE = 1,
	SOURCE_GPU_SLICES = 2, /* stages, submits and the log */
	SOURCE_COUNTERS = 4,
	SOURCE_VULKAN_MEMORY = 8,
	SOURCE_FRAMES = 16,
};

/* If a loss that could touch those sources overlaps the window, sets is_lossy and says so. */
void report_mind_losses(struct report *report, unsigned sources);

/* The table (report_table.c). A report declares one shape with every column that it can have. */

/* For rows that come in order, and so can be passed on at once. */
#define AS_ADDED ""

/* Starts the table, once, with the columns named and then `lossy`. Rows are ordered by the column
 * `largest_first`, if any, and then by the leading columns. Names are separated by spaces. */
void report_table(struct report *report, const struct shape *shape, const char *names,
                  const char *largest_first);
/* Copies the row. Returns false once no more are wanted. */
bool report_row(struct report *report, const void *row);
void report_table_end(struct report *report);

/* Both are NULL if the divisor is 0. */
double percent_of(int64_t part, int64_t whole);
int64_t rounded_quotient(int64_t sum, int64_t count);
