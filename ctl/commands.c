#include "ctl/commands.h"

#include <string.h>

#include "ctl/arguments.h"
#include "ctl/failure.h"

const struct option_spec option_specs[N_OPTIONS] = {
	[OPTION_NAME] = { "name", "NAME", "Name the session (default: after the file)",
	                  .param = "name" },
	[OPTION_LABEL] = { "label", "KEY=VALUE", "Label the session; may be repeated",
	                   .param = "labels", .is_map = true },
	[OPTION_FILE] = { "file", "FILE", "Read the query from FILE", .letter = 'f' },
	[OPTION_SESSION] = { "session", "NAME",
	                     "The session to use (default: the live one, else the newest)",
	                     .param = "session" },
	[OPTION_FORMAT] = { "format", "FORMAT", .help = FORMAT_NAMES " (default: table)" },
	[OPTION_SOCKET] = { "socket", "PATH", .help = "The daemon's control socket" },
	[OPTION_HELP] = { "help", .help = "Show help", .letter = 'h' },
	[OPTION_VERSION] = { "version", .help = "Show the version" },
};

const struct command commands[] = {
	{
		.name = "ingest",
		.synopsis = "FILE|-",
		.summary = "Store a Perfetto trace",
		.details = "Returns once the trace is stored and can be queried. It may be\n"
			   "compressed with gzip or zstd. '-' reads standard input.",
		.options = OPTION(NAME) | OPTION(LABEL),
		.min_operands = 1,
		.max_operands = 1,
		.run = command_ingest,
	},
	{
		.name = "sql",
		.synopsis = "[QUERY | -f FILE]",
		.summary = "Run SQL over a session, or open a shell",
		.details = "Runs each statement and prints its table. With no query it reads\n"
			   "standard input, or on a terminal opens a shell.",
		.options = OPTION(FILE),
		.max_operands = 1,
		.run = command_sql,
	},
	{ "status", "", .summary = "Show the daemon and its live sources" },
	{ "sessions", "", .summary = "List the stored sessions" },
	{ "rm", "NAME...", "Delete sessions", .max_operands = SIZE_MAX, .run = command_rm },
	{ "help", "[COMMAND]", "Explain a command", .max_operands = 1, .run = command_help },
	{ 0 },
};

const struct command *command_find(const char *name, struct error *error)
{
	for (const struct command *command = commands; command->name; command++)
		if (strcmp(command->name, name) == 0)
			return command;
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
	int r = connection_open(&connection, arguments->values[OPTION_SOCKET], error);
	if (r < 0) {
		params_done(&request->params);
		return r;
	}
	request->method = arguments->command->name;
	request->format = arguments->format;
	arguments_add_params(arguments, &request->params);
	r = request_run(request, &connection, error);
	connection_close(&connection);
	return r;
}
