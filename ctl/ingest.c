/* `ingest`: opens the trace with the user's rights and hands the descriptor to the daemon. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/failure.h"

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
	if (!arguments->values[OPTION_NAME])
		params_add_string(&request.params, "name", arguments->values[OPTION_SESSION]);
	return command_call(arguments, &request, error);
}

int command_ingest(const struct arguments *arguments, struct error *error)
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
