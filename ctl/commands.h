/* The tables of options and commands, from which parsing, dispatch and help all follow. */
#pragma once

#include "ctl/request.h"

enum option_id {
	OPTION_NAME,
	OPTION_LABEL,
	OPTION_CONFIG,
	OPTION_PRESET,
	OPTION_DURATION,
	OPTION_PERIOD,
	OPTION_FOLLOW,
	OPTION_KEEP_RAW,
	OPTION_FROM_START,
	OPTION_PATIENCE,
	OPTION_MAX_LAG,
	OPTION_RAW,
	OPTION_OUTPUT,
	OPTION_FILE,
	OPTION_SESSION,
	OPTION_FORMAT,
	OPTION_SOCKET,
	OPTION_HELP,
	OPTION_VERSION,
	N_OPTIONS
};

#define OPTION(name) (1ULL << OPTION_##name)
#define COMMON_OPTIONS \
	(OPTION(SESSION) | OPTION(FORMAT) | OPTION(SOCKET) | OPTION(HELP) | OPTION(VERSION))

struct option_spec {
	const char *name;
	const char *value; /* what help calls its value; NULL for a flag, sent as true */
	const char *help;
	const char *param; /* the key that it is sent under; NULL if it is the client's own */
	char letter;
	bool is_map; /* given as KEY=VALUE, any number of times */
};

struct arguments;

struct command {
	const char *name; /* also the method that it calls */
	const char *synopsis;
	const char *summary;
	const char *details; /* optional, for `help COMMAND` */
	uint64_t options;    /* besides COMMON_OPTIONS */
	size_t min_operands;
	size_t max_operands;
	/* Optional: without it, the options are sent as params and the tables printed. */
	int (*run)(const struct arguments *arguments, struct error *error);
};

extern const struct option_spec option_specs[N_OPTIONS];
extern const struct command commands[]; /* ends with a NULL name */

/* NULL, with the error set, if there is none of that name. */
const struct command *command_find(const char *name, struct error *error);

int command_run(const struct arguments *arguments, struct error *error);

/* Adds the options to the request's params, sends it on a new connection and prints the answer. */
int command_call(const struct arguments *arguments, struct request *request, struct error *error);

int command_attach(const struct arguments *arguments, struct error *error);
int command_detach(const struct arguments *arguments, struct error *error);
int command_doctor(const struct arguments *arguments, struct error *error);
int command_export(const struct arguments *arguments, struct error *error);
int command_help(const struct arguments *arguments, struct error *error);
int command_ingest(const struct arguments *arguments, struct error *error);
int command_rm(const struct arguments *arguments, struct error *error);
int command_sql(const struct arguments *arguments, struct error *error);
int command_tail(const struct arguments *arguments, struct error *error);
