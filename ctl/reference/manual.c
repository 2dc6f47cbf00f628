#include "ctl/reference/manual.h"

#include <ctype.h>
#include <string.h>

#include "ctl/help.h"
#include "ctl/output.h"
#include "ctl/text.h"

/* Escapes what roff would obey, or would typeset as something that a shell does not take. */
static void print_text(const char *text)
{
	static const char *const escapes[UINT8_MAX + 1] = {
		['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
		['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
	};
	for (const char *at = text; *at; at++) {
		if (*at == '.' && (at == text || at[-1] == '\n'))
			text_append(output_buffer(), "\\&");
		if (escapes[(uint8_t)*at])
			text_append(output_buffer(), escapes[(uint8_t)*at]);
		else
			text_append_char(output_buffer(), *at);
	}
}

static void print_between(const char *before, const char *text, const char *after)
{
	text_append(output_buffer(), before);
	print_text(text);
	text_append(output_buffer(), after);
}

static void print_options(const struct option_spec *const *options)
{
	for (; options && *options; options++) {
		const struct option_spec *spec = *options;
		text_append(output_buffer(), ".TP\n");
		if (spec->letter)
			buffer_printf(output_buffer(), "\\fB\\-%c\\fR, ", spec->letter);
		print_between("\\fB\\-\\-", spec->name, "\\fR");
		if (spec->value)
			print_between(" \\fI", spec->value, "\\fR");
		print_between("\n", spec->help, ".\n");
	}
}

static void print_command(const struct command *command)
{
	print_between(".SS ", command->name, *command->synopsis ? " " : "");
	print_between("", command->synopsis, "\n");
	print_between("", command->summary, ".\n");
	/* Details that are laid out, as lists are, keep their lines. */
	bool is_laid_out = command->details &&
	                   (strstr(command->details, "\n ") || strstr(command->details, "\n\n"));
	if (command->details)
		print_between(is_laid_out ? ".PP\n.nf\n" : "", command->details,
		              is_laid_out ? "\n.fi\n" : "\n");
	print_options(command->options);
	print_between(".PP\n.EX\n", command->examples, "\n.EE\n");
}

static void print_heading(const char *heading)
{
	text_append(output_buffer(), ".SH ");
	for (; *heading; heading++)
		text_append_char(output_buffer(), (char)toupper((unsigned char)*heading));
	text_append_char(output_buffer(), '\n');
}

void manual_print(void)
{
	text_append(output_buffer(), ".SH OPTIONS\nEvery command takes these.\n");
	print_options(common_options);
	for (const struct command *const *command = commands; *command; command++) {
		const char *heading = help_group_from(*command);
		if (heading)
			print_heading(heading);
		print_command(*command);
	}
}
