/* `attach` and `detach` (docs/attach.md). The daemon has neither the user's files, nor their
 * folder, nor their environment, so what it needs of those is sent. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/failure.h"

static const struct option_spec option_config = {
	"config", "FILE", .help = "Record with this TraceConfig, text or binary"
};
static const struct option_spec option_preset = { "preset", "P[,P]",
	                                          "Record only these: sched, gpu, memory, frames",
	                                          .param = "preset" };
static const struct option_spec option_duration = { "duration", "DURATION",
	                                            "Stop after this long, such as 30s",
	                                            .param = "duration" };
static const struct option_spec option_period = {
	"period", "DURATION", "How often to read from the device, such as 500ms", .param = "period"
};

/* More than the daemon takes, which it then says, and less than a request may hold. */
#define MOST_CONFIG_SENT (2 * MIB)

static int add_config(struct params *params, const char *path, struct error *error)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
	if (!file)
		return error_set(error, FAILURE_OTHER, "Cannot open %s: %s", path, strerror(errno));
	void *config = xmalloc(MOST_CONFIG_SENT);
	size_t size = fread(config, 1, MOST_CONFIG_SENT, file);
	if (ferror(file))
		error_set(error, FAILURE_OTHER, "Cannot read %s: %s", path, strerror(errno));
	else
		params_add_binary(params, "config", config, size);
	free(config);
	if (file != stdin)
		fclose(file);
	return error->code;
}

static void add_target(struct params *params, const char *target)
{
	const char *path =
		strncmp(target, "unix:", strlen("unix:")) == 0 ? target + strlen("unix:") : "";
	char *folder = *path && *path != '/' && *path != '@' ? getcwd(NULL, 0) : NULL;
	char *absolute = folder ? xasprintf("unix:%s/%s", folder, path) : NULL;
	params_add_string(params, "target", absolute ? absolute : target);
	free(absolute);
	free(folder);
}

static void add_environment(struct params *params)
{
	static const char *const names[] = { "ANDROID_SERIAL", "ADB_SERVER_SOCKET",
		                             "ANDROID_ADB_SERVER_ADDRESS",
		                             "ANDROID_ADB_SERVER_PORT" };
	struct params environment = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		params_add_string(&environment, names[i], getenv(names[i]));
	params_add_map(params, "environment", &environment);
	params_done(&environment);
}

static int run_attach(const struct arguments *arguments, struct error *error)
{
	struct request request = { 0 };
	const char *config = option_value(arguments, &option_config);
	if (config && add_config(&request.params, config, error) < 0)
		return error->code;
	add_target(&request.params, arguments->operands[0]);
	add_environment(&request.params);
	if (!option_value(arguments, &option_name))
		params_add_string(&request.params, "name",
		                  option_value(arguments, &option_session));
	return command_call(arguments, &request, error);
}

static int run_detach(const struct arguments *arguments, struct error *error)
{
	struct request request = { 0 };
	if (arguments->n_operands > 0)
		params_add_string(&request.params, "name", arguments->operands[0]);
	return command_call(arguments, &request, error);
}

const struct command attach_command = {
	.name = "attach",
	.synopsis = "TARGET",
	.summary = "Record from a device's tracing service",
	.details = "TARGET is adb:[SERIAL], unix:PATH or tcp:HOST:PORT. Returns once the\n"
		   "daemon is recording. With no --config or --preset it records all that\n"
		   "the device offers and gtrace understands.",
	.examples = "gtracectl attach adb: --name nightly\n"
		    "gtracectl attach unix:/tmp/perfetto-consumer --preset sched --duration 30s",
	.options = OPTIONS(&option_name, &option_label, &option_config, &option_preset,
	                   &option_duration, &option_period, &option_keep_raw),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_attach,
};

const struct command detach_command = {
	.name = "detach",
	.synopsis = "[NAME]",
	.summary = "Stop recording from a device",
	.details = "Stores what the device still holds first.",
	.examples = "gtracectl detach nightly",
	.max_operands = 1,
	.run = run_detach,
};
