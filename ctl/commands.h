/* The table of commands, from which parsing, dispatch and help all follow. */
#pragma once

#include "ctl/options.h"
#include "ctl/request.h"

struct arguments;

struct command {
	const char *name; /* also the method that it calls */
	const char *synopsis;
	const char *summary;
	const char *details;  /* optional, for `help COMMAND` */
	const char *examples; /* lines of shell, each perhaps under a line of `# comment` */
	const struct option_spec *const *options; /* besides the common ones; optional */
	size_t min_operands;
	size_t max_operands;
	/* Optional: without it, the options are sent as params and the tables printed. Returns a
	 * failure, or else the exit status. */
	int (*run)(const struct arguments *arguments, struct error *error);
};

/* Each is defined beside its code. */
extern const struct command ingest_command, attach_command, detach_command, sql_command,
	tail_command, doctor_command, cpu_command, sched_command, gpu_command, counters_command,
	log_command, memory_command, leaks_command, frames_command, top_command, timeline_command,
	export_command, mark_command, metrics_command, check_command, compare_command, push_command,
	status_command, sessions_command, rm_command, pin_command, verify_command, backup_command,
	help_command;

extern const struct command *const commands[]; /* ends with NULL */

/* NULL, with the error set, if there is none of that name. */
const struct command *command_find(const char *name, struct error *error);
int command_run(const struct arguments *arguments, struct error *error);

/* Adds the options to the request's params, sends it on a new connection and prints the answer. */
int command_call(const struct arguments *arguments, struct request *request, struct error *error);
