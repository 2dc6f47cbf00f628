#include "ctl/help.h"

#include <stdlib.h>

#include "ctl/arguments.h"
#include "ctl/output.h"
#include "ctl/text.h"

#define TERM_WIDTH 22

void help_print_entry(const char *term, const char *argument, const char *explanation)
{
	char *left = xasprintf("%s %s", term, argument ? argument : "");
	buffer_printf(output_buffer(), "  %-*s %s\n", TERM_WIDTH, left, explanation);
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

static void print_overview(void)
{
	text_append(output_buffer(), "Usage: gtracectl [OPTION]... COMMAND [ARGUMENT]...\n\n"
	                             "Stores Perfetto traces in gtraced and queries them.\n\n"
	                             "Commands:\n");
	for (const struct command *const *command = commands; *command; command++)
		help_print_entry((*command)->name, (*command)->synopsis, (*command)->summary);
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
	.summary = "Explain a command",
	.examples = "gtracectl help frames",
	.max_operands = 1,
	.run = run_help,
};
