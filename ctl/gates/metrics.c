/* `metrics`: the reports' numbers, one to a row (docs/gates.md). */
#include <stdlib.h>

#include "ctl/gates/samples.h"

/* The values are in many units, so each row says its own. */
static int print_for_people(const struct arguments *arguments, const char *globs,
                            struct error *error)
{
	static const char *const names[] = { "session", "metric", "subject",
		                             "~value",  "unit",   "lossy" };
	struct samples samples = { 0 };
	if (samples_fetch(&samples, arguments, globs, NULL, error) == 0) {
		struct answer answer;
		gate_table_begin(&answer, arguments->format, names, ARRAY_SIZE(names));
		for (const struct sample *sample = samples.items;
		     sample < samples.items + samples.count; sample++)
			gate_table_row(&answer, sample->unit,
			               (msgpack_object[]){ string_cell(sample->session),
			                                   string_cell(sample->metric),
			                                   string_cell(sample->subject),
			                                   sample->value, string_cell(sample->unit),
			                                   count_cell(sample->is_lossy) });
		answer_finish(&answer);
	}
	samples_done(&samples);
	return error->code;
}

static int run_metrics(const struct arguments *arguments, struct error *error)
{
	char *globs = join_globs(arguments, 0);
	if (arguments->format == &format_table) {
		print_for_people(arguments, globs, error);
	} else {
		struct request request = { 0 };
		params_add_string(&request.params, "metrics", globs);
		if (arguments->format != &format_csv)
			params_add_flag(&request.params, "detailed");
		command_call(arguments, &request, error);
	}
	free(globs);
	return error->code;
}

const struct command metrics_command = {
	.name = "metrics",
	.synopsis = "[GLOB]...",
	.summary = "List the numbers that check and compare judge",
	.details = "Each is a column of a report, for a subject that is the same in every run.\n"
		   "As JSON they can be saved, and given to compare later.",
	.examples = "gtracectl metrics 'frames.*' --mark level1\n"
		    "gtracectl metrics --format json > baseline.json",
	.options = OPTIONS(WINDOW_OPTIONS),
	.max_operands = SIZE_MAX,
	.run = run_metrics,
};
