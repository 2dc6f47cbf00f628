/* `compare`: whether one group of runs is worse than another (docs/gates.md). */
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "ctl/failure.h"
#include "ctl/gates/samples.h"
#include "ctl/gates/welch.h"
#include "ctl/number.h"
#include "ctl/output.h"
#include "pipeline/base/glob.h"
#include "pipeline/base/quantity.h"

#define LEAST_RUNS 3
#define DEFAULT_THRESHOLD 5
/* The others are totals, which depend on how long a run is. */
#define DEFAULT_METRICS                                                                            \
	"frames.*.p??_ns,frames.*.fps,frames.*.slow_pct,cpu.core_pct,gpu.*busy_pct,memory.*.peak_" \
	"bytes"

static const struct option_spec option_threshold = {
	"threshold", "PCT", .help = "The least change that matters (default: 5)"
};

struct comparison {
	double threshold;
	struct answer answer;
	size_t n_rows;
	bool has_regressed, has_doubt, has_few_runs;
};

/* A session's default name is its file's, so a file counts only if it is named like saved metrics.
 */
static bool is_file(const char *side)
{
	struct stat status;
	if (string_ends_with(side, ".json") || string_ends_with(side, ".jsonl") ||
	    string_ends_with(side, ".csv"))
		return !strchr(side, '=') || stat(side, &status) == 0;
	return strchr(side, '/') && stat(side, &status) == 0;
}

static int compare_samples(const void *left, const void *right)
{
	const struct sample *a = left;
	const struct sample *b = right;
	int order = strcmp(a->metric, b->metric);
	if (order != 0 || !a->subject || !b->subject)
		return order != 0 ? order : !a->subject - !b->subject;
	return strcmp(a->subject, b->subject);
}

static int load_side(struct samples *samples, const struct arguments *arguments, const char *side,
                     const char *globs, struct error *error)
{
	if (is_file(side))
		samples_load(samples, side, error);
	else
		samples_fetch(samples, arguments, globs, side, error);
	if (samples->count > 0)
		qsort(samples->items, samples->count, sizeof(*samples->items), compare_samples);
	return error->code;
}

/* Takes the side's leading samples that are of that metric and subject. */
static struct moments take_runs(struct samples *side, const struct sample *like)
{
	struct moments moments = { 0 };
	for (; side->count > 0 && compare_samples(side->items, like) == 0;
	     side->items++, side->count--)
		if (number_is(&side->items->value) && !side->items->is_lossy)
			moments_add(&moments, number_value(&side->items->value));
	return moments;
}

static const char *verdict_of(struct comparison *comparison, const char *metric, double low,
                              double high)
{
	if (bytes_start_with(string_bytes(metric), "counters."))
		return NULL;
	bool is_higher = low > comparison->threshold;
	if (is_higher || high < -comparison->threshold) {
		bool is_worse = is_higher != string_ends_with(metric, ".fps");
		comparison->has_regressed |= is_worse;
		return is_worse ? "regressed" : "improved";
	}
	if (low >= -comparison->threshold && high <= comparison->threshold)
		return "same";
	comparison->has_doubt = true;
	return "inconclusive";
}

static void add_row(struct comparison *comparison, const struct sample *like, struct moments a,
                    struct moments b)
{
	bool has_runs = MIN(a.count, b.count) >= LEAST_RUNS;
	double percent = a.count && b.count && a.mean != 0 ? 100 / fabs(a.mean) : NAN;
	double change = (b.mean - a.mean) * percent;
	double margin = has_runs ? welch_margin(&a, &b) * percent : NAN;
	comparison->has_few_runs |= !has_runs;
	comparison->n_rows++;
	gate_table_row(
		&comparison->answer, like->unit,
		(msgpack_object[]){ string_cell(like->metric), string_cell(like->subject),
	                            count_cell(a.count), count_cell(b.count),
	                            real_cell(a.count ? a.mean : NAN),
	                            real_cell(b.count ? b.mean : NAN), real_cell(change),
	                            real_cell(change - margin), real_cell(change + margin),
	                            string_cell(verdict_of(comparison, like->metric,
	                                                   change - margin, change + margin)) });
}

static int print(struct comparison *comparison, const struct format *format, struct samples a,
                 struct samples b, const char *globs)
{
	static const char *const names[] = { "metric",   "subject", "runs_a",     "runs_b",
		                             "~mean_a",  "~mean_b", "change_pct", "low_pct",
		                             "high_pct", "verdict" };
	static const char few_runs[] =
		"a verdict takes at least 3 runs on each side that have a value and lost no data";
	gate_table_begin(&comparison->answer, format, names, ARRAY_SIZE(names));
	while (a.count + b.count > 0) {
		const struct sample *like =
			b.count == 0 || (a.count > 0 && compare_samples(a.items, b.items) < 0)
				? a.items
				: b.items;
		struct moments runs_a = take_runs(&a, like);
		struct moments runs_b = take_runs(&b, like);
		if (globs_match(globs, like->metric))
			add_row(comparison, like, runs_a, runs_b);
	}
	answer_finish(&comparison->answer);
	if (comparison->has_few_runs)
		output_note(few_runs, strlen(few_runs));
	return comparison->has_regressed                          ? EXIT_GATE_FAILED
	       : comparison->has_doubt || comparison->n_rows == 0 ? EXIT_GATE_INCONCLUSIVE
	                                                          : 0;
}

static int run_compare(const struct arguments *arguments, struct error *error)
{
	const char *threshold = option_value(arguments, &option_threshold);
	char *rest = "";
	struct comparison comparison = { .threshold = threshold ? strtod(threshold, &rest)
		                                                : DEFAULT_THRESHOLD };
	if (rest == threshold || !(comparison.threshold >= 0) || (*rest && strcmp(rest, "%") != 0))
		return error_set(error, FAILURE_USAGE,
		                 "--threshold takes a percentage such as 5, not '%s'", threshold);
	char *given = join_globs(arguments, 2);
	const char *globs = given ? given : DEFAULT_METRICS;
	struct samples sides[2] = { 0 };
	for (size_t i = 0; i < 2 && error->code == 0; i++)
		load_side(&sides[i], arguments, arguments->operands[i], globs, error);
	int r = error->code < 0 ? error->code
	                        : print(&comparison, arguments->format, sides[0], sides[1], globs);
	samples_done(&sides[0]);
	samples_done(&sides[1]);
	free(given);
	return r;
}

const struct command compare_command = {
	.name = "compare",
	.synopsis = "A B [GLOB]...",
	.summary = "Say whether the runs B are worse than the runs A",
	.details = "A side is a KEY=VALUE label, the name of a session or of marks, or a .json\n"
		   "file saved from metrics. It needs 3 runs or more. The exit status is 3 if\n"
		   "something regressed, else 4 if something is inconclusive, else 0.",
	.examples = "gtracectl compare build=1233 build=1234 'frames.*.p99_ns'\n"
		    "gtracectl compare baseline.json build=1234 --mark level1 --skip 2s",
	.options = OPTIONS(&option_threshold, WINDOW_OPTIONS),
	.min_operands = 2,
	.max_operands = SIZE_MAX,
	.run = run_compare,
};
