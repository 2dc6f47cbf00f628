/* `backup`: has the daemon copy its store into a file that gets a name only once it is whole. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/destination.h"
#include "ctl/failure.h"

#define DATA_FILE "data.mdb"

/* Moves the draft into the folder, and makes both names last. */
static int commit_in_folder(struct destination *destination, const char *folder, bool exists,
                            const char *data, struct error *error)
{
	if (!exists && mkdir(folder, S_IRWXU) < 0)
		return destination_fail(destination, -errno, error);
	free(destination->path);
	destination->path = xasprintf("%s", data);
	if (destination_commit(destination, error) < 0) {
		if (!exists)
			rmdir(folder);
		return error->code;
	}
	return syncfs(destination->fd) < 0 ? destination_fail(destination, -errno, error) : 0;
}

static int back_up_to(const struct arguments *arguments, const char *folder, const char *data,
                      struct error *error)
{
	struct stat found;
	bool exists = stat(folder, &found) == 0;
	if (exists && !S_ISDIR(found.st_mode))
		return error_set(error, FAILURE_OTHER, "%s is a file. A backup is a folder",
		                 folder);
	/* It might be the one that a daemon is using. */
	if (lstat(data, &found) == 0)
		return error_set(error, FAILURE_OTHER,
		                 "%s holds a store already. Name a new folder, or remove that one",
		                 folder);
	umask(S_IRWXG | S_IRWXO);
	struct destination destination;
	int r = destination_open(&destination, exists ? data : folder, error);
	if (r == 0)
		r = command_call(arguments, &(struct request){ .file = &destination.fd }, error);
	if (r == 0)
		r = commit_in_folder(&destination, folder, exists, data, error);
	destination_done(&destination);
	return r;
}

static int run_backup(const struct arguments *arguments, struct error *error)
{
	const char *operand = arguments->operands[0];
	if (!*operand || strcmp(operand, "-") == 0)
		return error_set(error, FAILURE_USAGE, "A backup is a folder. Name a new one");
	if (option_value(arguments, &option_session))
		return error_set(error, FAILURE_USAGE,
		                 "A backup holds every session. 'gtracectl export' writes one");
	size_t length = strlen(operand);
	while (length > 1 && operand[length - 1] == '/')
		length--;
	char *folder = xstrndup(operand, length);
	char *data = xasprintf("%s/" DATA_FILE, folder);
	int r = back_up_to(arguments, folder, data, error);
	free(data);
	free(folder);
	return r;
}

const struct command backup_command = {
	.name = "backup",
	.synopsis = "FOLDER",
	.summary = "Copy the store while it is in use",
	.details = "The copy is of one moment, and is a store itself: 'gtraced --store FOLDER'\n"
		   "opens it. FOLDER must not hold a store, and gets one only once it is whole.",
	.examples = "gtracectl backup /mnt/backups/rig7-monday",
	.min_operands = 1,
	.max_operands = 1,
	.run = run_backup,
};
