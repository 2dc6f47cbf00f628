/* The log report. It reads the log's own lanes: as rows, a few messages lie among all the stages.
 */
#include "daemon/reports/gpu.h"
#include "pipeline/base/args.h"

#define LOG_LINE_COLUMNS(X) X(INT, ts) X(TEXT, severity) X(TEXT, tag) X(TEXT, message)
SHAPE(log_line, LOG_LINE_COLUMNS, 0);

/* Lines are gathered up to this size and then sent, so that no block is open while they are. */
#define BATCH_SIZE (4 * MIB)

enum { SEVERITY_VERBOSE = 1, SEVERITY_ERROR = 5 };

struct log_reader {
	struct report *report;
	int64_t least_severity;
	const char *tag_glob, *phrase;
	struct position after;
	struct buffer lines;
	struct pool pool;
};

static void read_fact(struct log_reader *self, const struct gpu_log_fact *fact)
{
	if (fact->severity >= SEVERITY_VERBOSE && fact->severity < self->least_severity)
		return;
	struct log_line line = { fact->ts, .severity = log_severity_name(fact->severity) };
	struct arg arg;
	for (struct bytes args = text_bytes(fact->args); args_take(&args, &arg, NULL, NULL);)
		*(bytes_equal(arg.key, "tag") ? &line.tag : &line.message) =
			pool_add(&self->pool, arg.string);
	struct bytes message = text_bytes(line.message);
	if (glob_matches(self->tag_glob, line.tag) &&
	    (!self->phrase ||
	     memmem(message.at, bytes_size(message), self->phrase, strlen(self->phrase))))
		buffer_append(&self->lines, &line, sizeof(line));
}

/* Returns whether there may be more. */
static bool read_batch(struct log_reader *self)
{
	struct report *report = self->report;
	struct snapshot *snapshot = reader_snapshot(report->reader);
	if (!snapshot)
		return false;
	struct merge merge;
	merge_open(
		&merge, snapshot,
		&(struct merge_request){ .kinds = KIND_BIT(FACT_GPU_LOG),
	                                 .after = self->after,
	                                 .until = POSITION_AT_END_OF(report->window.limit - 1) });
	const struct fact *fact;
	uint32_t lane;
	while ((fact = merge_next(&merge, &lane))) {
		if (number_set_has(&report->machines, lane_machine(lane)))
			read_fact(self, (const void *)fact);
		self->after = (struct position){ fact->ts, lane, fact->ordinal };
		if (self->lines.size + pool_size(&self->pool) > BATCH_SIZE)
			break;
	}
	merge_close(&merge);
	return fact != NULL;
}

/* Returns whether more are wanted. */
static bool send_batch(struct log_reader *self)
{
	bool wants_more = true;
	TALLY_FOREACH(log_line, line, &self->lines)
		wants_more = wants_more && report_row(self->report, line);
	self->lines.size = 0;
	pool_done(&self->pool);
	return wants_more;
}

static int64_t least_severity(struct report *report)
{
	const char *given = report_option(report, "severity");
	for (int64_t severity = SEVERITY_VERBOSE; given && severity <= SEVERITY_ERROR; severity++)
		if (bytes_equal(text_bytes(log_severity_name(severity)), given))
			return severity;
	return SEVERITY_VERBOSE +
	       report_choice(report, "severity", "verbose debug info warning error", 0);
}

static void run(struct report *report)
{
	struct log_reader self = { report, least_severity(report), report_option(report, "tag"),
		                   report_option(report, "grep"),
		                   .after = POSITION_AT_END_OF(report->window.since - 1) };
	report_table(report, &log_line_shape, "ts severity tag message", AS_ADDED);
	if (!session_has_facts(report->reader, FACT_GPU_LOG)) {
		report_lacks_source(report, "GPU log", "gpu.log");
		return;
	}
	report_mind_losses(report, SOURCE_GPU_SLICES);
	for (bool has_more = true; has_more;) {
		has_more = read_batch(&self);
		has_more &= send_batch(&self);
	}
	buffer_done(&self.lines);
}

const struct report_type log_report = { "log", "severity tag grep", run };
