#include "ctl/commands.h"

#include <string.h>

#include "ctl/arguments.h"
#include "ctl/failure.h"

const struct command *const commands[] = {
	&ingest_command,   &attach_command, &detach_command, &sql_command,      &tail_command,
	&doctor_command,   &cpu_command,    &sched_command,  &gpu_command,      &counters_command,
	&log_command,      &memory_command, &leaks_command,  &frames_command,   &top_command,
	&timeline_command, &export_command, &mark_command,   &metrics_command,  &check_command,
	&compare_command,  &push_command,   &status_command, &sessions_command, &rm_command,
	&pin_command,      &verify_command, &backup_command, &help_command,     NULL
};

const struct command *command_find(const char *name, struct error *error)
{
	for (const struct command *const *command = commands; *command; command++)
		if (strcmp((*command)->name, name) == 0)
			return *command;
	error_set(error, FAILURE_USAGE, "Unknown command '%s'. See 'gtracectl help'", name);
	return NULL;
}

int command_run(const struct arguments *arguments, struct error *error)
{
	if (arguments->command->run)
		return arguments->command->run(arguments, error);
	return command_call(arguments, &(struct request){ 0 }, error);
}

int command_call(const struct arguments *arguments, struct request *request, struct error *error)
{
	struct connection connection;
	int r = connection_open(&connection, option_value(arguments, &option_socket), error);
	if (r < 0) {
		params_done(&request->params);
		return r;
	}
	if (!request->method)
		request->method = arguments->command->name;
	if (!request->format)
		request->format = arguments->format;
	arguments_add_params(arguments, &request->params);
	r = request_run(request, &connection, error);
	connection_close(&connection);
	return r;
}
