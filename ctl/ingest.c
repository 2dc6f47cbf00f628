/* `ingest`: opens the trace with the user's rights and hands the descriptor to the daemon. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/failure.h"

static const struct option_spec option_follow = {
	"follow", .help = "Keep reading as the file grows, until Ctrl-C", .param = "follow"
};

/* Resolves the folder only: a link's own name is the one that the user knows the trace by. */
static char *absolute_path(const char *path)
{
	const char *name = basename(path);
	char *folder = xasprintf("%.*s.", (int)(name - path), path);
	char *resolved = realpath(folder, NULL);
	char *absolute = resolved ? xasprintf("%s/%s", resolved[1] ? resolved : "", name)
	                          : xasprintf("%s", path);
	free(resolved);
	free(folder);
	return absolute;
}

static int send_trace(const struct arguments *arguments, int fd, const char *origin,
                      struct error *error)
{
	struct stat status;
	if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
		return error_set(error, FAILURE_OTHER, "%s is a directory. Name a trace file in it",
		                 fd == STDIN_FILENO ? origin : arguments->operands[0]);
	if (isatty(fd))
		return error_set(error, FAILURE_USAGE,
		                 "%s is a terminal. Name a trace file, or pipe one in", origin);

	struct request request = { .file = &fd };
	params_add_string(&request.params, "origin", origin);
	if (!option_value(arguments, &option_name))
		params_add_string(&request.params, "name",
		                  option_value(arguments, &option_session));
	return command_call(arguments, &request, error);
}

static int run_ingest(const struct arguments *arguments, struct error *error)
{
	const char *path = arguments->operands[0];
	if (strcmp(path, "-") == 0)
		return send_trace(arguments, STDIN_FILENO, "stdin", error);

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_set(error, FAILURE_OTHER, "Cannot open %s: %s", path, strerror(errno));
	char *origin = absolute_path(path);
	int r = send_trace(arguments, fd, origin, error);
	free(origin);
	close(fd);
	return r;
}

const struct command ingest_command = {
	.name = "ingest",
	.synopsis = "FILE|-",
	.summary = "Store a Perfetto trace",
	.details = "Returns once the trace is stored and can be queried. It may be\n"
		   "compressed with gzip or zstd. '-' reads standard input. Run again, it\n"
		   "carries on from where it stopped, and stores nothing twice.",
	.examples = "gtracectl ingest game.pftrace --label build=1234\n"
		    "adb exec-out cat /data/misc/perfetto-traces/t | gtracectl ingest -",
	.options = OPTIONS(&option_name, &option_label, &option_follow, &option_keep_raw),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_ingest,
};
