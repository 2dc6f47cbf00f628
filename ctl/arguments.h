/* The command line, parsed and checked against the table of commands. */
#pragma once

#include "ctl/commands.h"

struct given_option {
	const struct option_spec *spec;
	const char *value; /* "" for a flag */
};

/* Strings are borrowed from argv. */
struct arguments {
	const struct command *command; /* NULL only with --help or --version */
	struct given_option *options;
	size_t n_options;
	const char **operands;
	size_t n_operands;
	size_t n_operands_before_dashes; /* those before `--`; SIZE_MAX if there is none */
	const struct format *format;
};

/* Call arguments_done() whether or not it succeeds. */
int arguments_parse(struct arguments *arguments, int argc, char **argv, struct error *error);
void arguments_done(struct arguments *arguments);

/* The last value given, "" for a flag, else NULL. */
const char *option_value(const struct arguments *arguments, const struct option_spec *spec);

/* Adds each given option that is meant for the daemon. */
void arguments_add_params(const struct arguments *arguments, struct params *params);
