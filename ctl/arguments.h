/* The command line, parsed and checked against the tables in commands.c. */
#pragma once

#include "ctl/commands.h"

struct pair {
	enum option_id option;
	char *key;
	const char *value;
};

/* Strings are borrowed from argv. */
struct arguments {
	const struct command *command; /* NULL only with --help or --version */
	const char *values[N_OPTIONS]; /* the last one given, "" for a flag, else NULL */
	struct pair *pairs;            /* of the options given as KEY=VALUE */
	size_t n_pairs;
	const char **operands;
	size_t n_operands;
	const struct format *format;
};

/* Call arguments_done() whether or not it succeeds. */
int arguments_parse(struct arguments *arguments, int argc, char **argv, struct error *error);
void arguments_done(struct arguments *arguments);

/* Adds each given option that is meant for the daemon. */
void arguments_add_params(const struct arguments *arguments, struct params *params);
