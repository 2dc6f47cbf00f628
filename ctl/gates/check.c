/* `check`: holds a run's metrics against budgets (docs/gates.md). */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/export.h"
#include "ctl/failure.h"
#include "ctl/gates/junit.h"
#include "ctl/gates/text_file.h"
#include "ctl/number.h"

#define MAX_RULES_SIZE MIB

static const struct option_spec option_file = {
	"file", "FILE", "Read rules from FILE, one to a line; may be repeated", .letter = 'f'
};
static const struct option_spec option_allow_loss = { "allow-loss",
	                                              .help = "Judge a run even if it lost data" };
static const struct option_spec option_junit = { "junit", "FILE",
	                                         .help = "Write the verdicts as JUnit XML too" };
static const struct option_spec option_export_on_fail = {
	"export-on-fail", "FILE", .help = "If a rule fails, write the window as a Perfetto trace"
};

struct check {
	struct rules rules;
	struct samples samples;
	struct judgement *judgements;
	size_t count;
};

static int read_rules(struct rules *rules, const struct arguments *arguments, struct error *error)
{
	for (size_t i = 0; i < arguments->n_operands; i++)
		rules_parse(rules, arguments->operands[i], NULL, error);
	for (size_t i = 0; i < arguments->n_options && error->code == 0; i++) {
		const char *path = arguments->options[i].value;
		char *lines = arguments->options[i].spec == &option_file
		                      ? text_file_read(path, MAX_RULES_SIZE, error)
		                      : NULL;
		if (lines)
			rules_parse(rules, lines, path, error);
		free(lines);
	}
	if (arguments->n_operands == 0 && !option_value(arguments, &option_file))
		error_set(error, FAILURE_USAGE,
		          "Give rules, or a --file of them. See 'gtracectl help check'");
	return error->code;
}

static int fetch(struct check *check, const struct arguments *arguments, struct error *error)
{
	struct buffer globs = { 0 };
	buffer_printf(&globs, "%s", "");
	for (size_t i = 0; i < check->rules.count; i++)
		buffer_printf(&globs, "%s%s", i ? "," : "", check->rules.items[i].metric);
	samples_fetch(&check->samples, arguments, (const char *)globs.data, NULL, error);
	buffer_done(&globs);
	return error->code;
}

static void judge(struct check *check, const struct rule *rule, bool allows_loss)
{
	size_t before = check->count;
	for (size_t i = 0; i < check->samples.count; i++) {
		const struct sample *sample = &check->samples.items[i];
		if (!rule_applies(rule, sample))
			continue;
		bool is_known = number_is(&sample->value) && !isnan(number_value(&sample->value)) &&
		                (allows_loss || !sample->is_lossy);
		*ARRAY_PUSH(check->judgements, check->count) =
			(struct judgement){ rule, sample,
			                    !is_known ? VERDICT_INCONCLUSIVE
			                    : rule_passes(rule, number_value(&sample->value))
			                            ? VERDICT_PASS
			                            : VERDICT_FAIL };
	}
	if (check->count == before)
		*ARRAY_PUSH(check->judgements, check->count) =
			(struct judgement){ rule, NULL, VERDICT_INCONCLUSIVE };
}

static msgpack_object limit_cell(double limit)
{
	if (limit != trunc(limit) || fabs(limit) > 0x1p62)
		return real_cell(limit);
	return (msgpack_object){ limit < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER
		                           : MSGPACK_OBJECT_POSITIVE_INTEGER,
		                 .via.i64 = (int64_t)limit };
}

static void print(const struct check *check, const struct format *format)
{
	static const char *const names[] = { "rule",   "metric",  "subject", "~value",
		                             "~limit", "verdict", "lossy" };
	static const char *const verdicts[] = { "pass", "fail", "inconclusive" };
	struct answer answer;
	gate_table_begin(&answer, format, names, ARRAY_SIZE(names));
	for (size_t i = 0; i < check->count; i++) {
		const struct rule *rule = check->judgements[i].rule;
		const struct sample none = { .metric = rule->metric, .value = string_cell(NULL) };
		const struct sample *sample =
			check->judgements[i].sample ? check->judgements[i].sample : &none;
		gate_table_row(
			&answer, rule->unit,
			(msgpack_object[]){ string_cell(rule->text), string_cell(sample->metric),
		                            string_cell(sample->subject), sample->value,
		                            limit_cell(rule->limit),
		                            string_cell(verdicts[check->judgements[i].verdict]),
		                            count_cell(sample->is_lossy) });
	}
	answer_finish(&answer);
}

static const struct judgement *find_verdict(const struct check *check, enum verdict verdict)
{
	for (size_t i = 0; i < check->count; i++)
		if (check->judgements[i].verdict == verdict)
			return &check->judgements[i];
	return NULL;
}

static int conclude(struct check *check, const struct arguments *arguments, struct error *error)
{
	for (size_t i = 0; i < check->rules.count; i++)
		judge(check, &check->rules.items[i], option_value(arguments, &option_allow_loss));
	print(check, arguments->format);
	const char *junit = option_value(arguments, &option_junit);
	const char *trace = option_value(arguments, &option_export_on_fail);
	const struct judgement *failure = find_verdict(check, VERDICT_FAIL);
	if (junit)
		junit_write(junit, check->judgements, check->count, error);
	if (failure && trace && error->code == 0)
		export_window(arguments, failure->sample->session, failure->sample->since,
		              failure->sample->until, trace, error);
	if (error->code < 0)
		return error->code;
	return failure ? EXIT_GATE_FAILED
	       : check->count == 0 || find_verdict(check, VERDICT_INCONCLUSIVE)
	               ? EXIT_GATE_INCONCLUSIVE
	               : 0;
}

static int run_check(const struct arguments *arguments, struct error *error)
{
	struct check check = { 0 };
	int r = read_rules(&check.rules, arguments, error);
	if (r == 0)
		r = fetch(&check, arguments, error);
	if (r == 0)
		r = conclude(&check, arguments, error);
	rules_done(&check.rules);
	samples_done(&check.samples);
	free(check.judgements);
	return r;
}

const struct command check_command = {
	.name = "check",
	.synopsis = "[RULE]...",
	.summary = "Hold a run against budgets",
	.details = "A rule is METRIC[SUBJECT] OP LIMIT. The exit status is 3 if one fails, else 4\n"
		   "if data is missing or was lost, else 0.",
	.examples =
		"gtracectl check 'frames.buffer.p99_ns[*game*] <= 20ms' --mark level1\n"
		"gtracectl check -f budgets.txt --junit gtrace.xml --export-on-fail slow.pftrace",
	.options = OPTIONS(&option_file, &option_allow_loss, &option_junit, &option_export_on_fail,
	                   WINDOW_OPTIONS),
	.max_operands = SIZE_MAX,
	.run = run_check,
};
