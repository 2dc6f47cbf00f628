#include "ctl/help.h"

#include <stdlib.h>
#include <string.h>

#include "ctl/arguments.h"
#include "ctl/output.h"
#include "ctl/text.h"

#define TERM_WIDTH 22
#define PAGE_WIDTH 80

const char *help_group_from(const struct command *command)
{
	/* A group runs up to the next one's first command, so none can be left out. */
	static const struct {
		const struct command *first;
		const char *heading;
	} groups[] = {
		{ &ingest_command, "Recording" },
		{ &sql_command, "Asking" },
		{ &cpu_command, "Reports" },
		{ &top_command, "Viewing and sharing" },
		{ &mark_command, "Test runs and fleets" },
		{ &status_command, "The daemon and its store" },
		{ &help_command, "Help" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		if (groups[i].first == command)
			return groups[i].heading;
	return NULL;
}

/* Goes on from `column`, to which each further line is indented. */
static void print_wrapped(const char *text, size_t column)
{
	for (size_t room = PAGE_WIDTH - column; strlen(text) > room;) {
		const char *space = memrchr(text, ' ', room + 1);
		if (!space)
			break;
		buffer_printf(output_buffer(), "%.*s\n%*s", (int)(space - text), text, (int)column,
		              "");
		text = space + 1;
	}
	buffer_printf(output_buffer(), "%s\n", text);
}

void help_print_entry(const char *term, const char *argument, const char *explanation)
{
	char *left = xasprintf("%s%s%s", term, argument && *argument ? " " : "",
	                       argument ? argument : "");
	bool fits = strlen(left) <= TERM_WIDTH;
	if (!fits)
		buffer_printf(output_buffer(), "  %s\n", left);
	buffer_printf(output_buffer(), "  %-*s ", TERM_WIDTH, fits ? left : "");
	print_wrapped(explanation, TERM_WIDTH + 3);
	free(left);
}

static void print_options(const char *heading, const struct option_spec *const *options)
{
	if (options)
		buffer_printf(output_buffer(), "\n%s:\n", heading);
	for (; options && *options; options++) {
		const struct option_spec *spec = *options;
		char *term = spec->letter ? xasprintf("-%c, --%s", spec->letter, spec->name)
		                          : xasprintf("--%s", spec->name);
		help_print_entry(term, spec->value, spec->help);
		free(term);
	}
}

static void print_examples(const char *lines)
{
	text_append(output_buffer(), "\nExamples:\n");
	while (*lines) {
		size_t size = strcspn(lines, "\n");
		buffer_printf(output_buffer(), "  %.*s\n", (int)size, lines);
		lines += size + (lines[size] == '\n');
	}
}

static void print_overview(void)
{
	text_append(output_buffer(), "Usage: gtracectl [OPTION]... COMMAND [ARGUMENT]...\n\n"
	                             "Stores Perfetto traces in gtraced and queries them.\n");
	for (const struct command *const *command = commands; *command; command++) {
		const char *heading = help_group_from(*command);
		if (heading)
			buffer_printf(output_buffer(), "\n%s:\n", heading);
		help_print_entry((*command)->name, (*command)->synopsis, (*command)->summary);
	}
}

static void print_command(const struct command *command)
{
	buffer_printf(output_buffer(), "Usage: gtracectl %s [OPTION]...%s%s\n\n%s.\n",
	              command->name, *command->synopsis ? " " : "", command->synopsis,
	              command->summary);
	if (command->details)
		buffer_printf(output_buffer(), "\n%s\n", command->details);
	print_options("Options", command->options);
}

void help_print(const struct command *command)
{
	if (command)
		print_command(command);
	else
		print_overview();
	print_options("Common options", common_options);
	print_examples(command ? command->examples
	                       : "gtracectl ingest game.pftrace\n"
	                         "gtracectl frames --worst 5\n"
	                         "gtracectl help frames");
}

static int run_help(const struct arguments *arguments, struct error *error)
{
	const struct command *command = NULL;
	if (arguments->n_operands > 0) {
		command = command_find(arguments->operands[0], error);
		if (!command)
			return error->code;
	}
	help_print(command);
	return 0;
}

const struct command help_command = {
	.name = "help",
	.synopsis = "[COMMAND]",
	.summary = "Explain a command, with its options and examples",
	.examples = "gtracectl help frames",
	.max_operands = 1,
	.run = run_help,
};
