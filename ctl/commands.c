#include "ctl/commands.h"

#include <string.h>

#include "ctl/arguments.h"
#include "ctl/failure.h"

const struct option_spec option_specs[N_OPTIONS] = {
	[OPTION_NAME] = { "name", "NAME", "Name the session (default: after its source)",
	                  .param = "name" },
	[OPTION_LABEL] = { "label", "KEY=VALUE", "Label the session; may be repeated",
	                   .param = "labels", .is_map = true },
	[OPTION_CONFIG] = { "config", "FILE",
	                    .help = "Record with this TraceConfig, text or binary" },
	[OPTION_PRESET] = { "preset", "P[,P]", "Record only these: sched, gpu, memory, frames",
	                    .param = "preset" },
	[OPTION_DURATION] = { "duration", "DURATION", "Stop after this long, such as 30s",
	                      .param = "duration" },
	[OPTION_PERIOD] = { "period", "DURATION",
	                    "How often to read from the device, such as 500ms", .param = "period" },
	[OPTION_FOLLOW] = { "follow", .help = "Keep reading as the file grows, until Ctrl-C",
	                    .param = "follow" },
	[OPTION_KEEP_RAW] = { "keep-raw",
	                      .help = "Keep the trace's own bytes too, for 'export --raw'",
	                      .param = "keep_raw" },
	[OPTION_FROM_START] = { "from-start", .help = "Begin with the rows already stored",
	                        .param = "from_start" },
	[OPTION_PATIENCE] = { "patience", "DURATION",
	                      "How long to wait for a quiet CPU (default: 1s)",
	                      .param = "patience" },
	[OPTION_MAX_LAG] = { "max-lag", "DURATION",
	                     "Skip ahead when this far behind (default: 10s)", .param = "max_lag" },
	[OPTION_RAW] = { "raw", .help = "Write the bytes that --keep-raw kept", .param = "raw" },
	[OPTION_OUTPUT] = { "output", "FILE|-", "Where to write; '-' is standard output",
	                    .letter = 'o' },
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
		.options = OPTION(NAME) | OPTION(LABEL) | OPTION(FOLLOW) | OPTION(KEEP_RAW),
		.min_operands = 1,
		.max_operands = 1,
		.run = command_ingest,
	},
	{
		.name = "attach",
		.synopsis = "TARGET",
		.summary = "Record from a device's tracing service",
		.details = "TARGET is adb:[SERIAL], unix:PATH or tcp:HOST:PORT. Returns once the\n"
			   "daemon is recording. With no --config or --preset it records all that "
			   "the\n"
			   "device offers and gtrace understands.",
		.options = OPTION(NAME) | OPTION(LABEL) | OPTION(CONFIG) | OPTION(PRESET) |
	                   OPTION(DURATION) | OPTION(PERIOD) | OPTION(KEEP_RAW),
		.min_operands = 1,
		.max_operands = 1,
		.run = command_attach,
	},
	{
		.name = "detach",
		.synopsis = "[NAME]",
		.summary = "Stop recording from a device",
		.details = "Stores what the device still holds first.",
		.max_operands = 1,
		.run = command_detach,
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
	{
		.name = "tail",
		.synopsis = "TABLE",
		.summary = "Print a table's new rows as they arrive",
		.details =
			"Prints each row once, when it is closed, until Ctrl-C or the end of the\n"
			"session. TABLE is one with times, such as sched, gpu_slice or counter.",
		.options = OPTION(FROM_START) | OPTION(PATIENCE) | OPTION(MAX_LAG),
		.min_operands = 1,
		.max_operands = 1,
		.run = command_tail,
	},
	{ "doctor", "", .summary = "Say what is wrong with a recording and how to mend it",
	  .run = command_doctor },
	{
		.name = "export",
		.synopsis = "--raw -o FILE|-",
		.summary = "Write a session's trace back out",
		.details =
			"The session must have been stored with --keep-raw. FILE is replaced only\n"
			"once the whole trace is written.",
		.options = OPTION(RAW) | OPTION(OUTPUT),
		.run = command_export,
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
	if (!request->format)
		request->format = arguments->format;
	arguments_add_params(arguments, &request->params);
	r = request_run(request, &connection, error);
	connection_close(&connection);
	return r;
}
