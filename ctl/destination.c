#include "ctl/destination.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/failure.h"
#include "pipeline/base/memory.h"

#define NEW_FILE_MODE 0666

int destination_fail(const struct destination *destination, int cause, struct error *error)
{
	return error_set(error, FAILURE_OTHER, "Cannot write to %s: %s", destination->name,
	                 strerror(-cause));
}

/* Beside the destination, since a rename cannot leave its file system. */
static char *path_beside(const char *path, const char *name)
{
	return xasprintf("%.*s%s", (int)(basename(path) - path), path, name);
}

static int take_draft_name(struct destination *destination)
{
	char name[32];
	snprintf(name, sizeof(name), ".gtracectl.%d", getpid());
	char *draft = path_beside(destination->path, name);
	int r;
	if (destination->fd < 0) {
		r = destination->fd =
			open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, NEW_FILE_MODE);
	} else {
		snprintf(name, sizeof(name), "/proc/self/fd/%d", destination->fd);
		r = linkat(AT_FDCWD, name, AT_FDCWD, draft, AT_SYMLINK_FOLLOW);
	}
	r = r < 0 ? -errno : 0;
	if (r == 0)
		destination->draft_path = draft;
	else
		free(draft);
	return r;
}

/* A draft with no name vanishes even if we are killed. Not every file system has them. */
static int open_draft(struct destination *destination, const char *path)
{
	char *resolved = realpath(path, NULL); /* write through a link, as a shell does */
	destination->path = resolved ? resolved : xasprintf("%s", path);
	char *folder = path_beside(destination->path, ".");
	destination->fd = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, NEW_FILE_MODE);
	free(folder);
	return destination->fd < 0 ? take_draft_name(destination) : 0;
}

static int open_path(struct destination *destination, const char *path)
{
	struct stat old;
	if (stat(path, &old) < 0)
		return errno == ENOENT ? open_draft(destination, path) : -errno;
	if (!S_ISREG(old.st_mode)) {
		destination->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		return destination->fd < 0 ? -errno : 0;
	}
	if (access(path, W_OK) < 0)
		return -errno;
	int r = open_draft(destination, path);
	if (r == 0)
		fchmod(destination->fd, old.st_mode & ACCESSPERMS); /* FAT has no modes to keep */
	return r;
}

int destination_open(struct destination *destination, const char *path, struct error *error)
{
	if (strcmp(path, "-") == 0) {
		*destination = (struct destination){ "standard output", .fd = STDOUT_FILENO };
		return 0;
	}
	*destination = (struct destination){ path, .fd = -1 };
	int r = open_path(destination, path);
	return r < 0 ? destination_fail(destination, r, error) : 0;
}

int destination_write(struct destination *destination, const char *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(destination->fd, data + done, size - done);
		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = destination->fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int destination_commit(struct destination *destination, struct error *error)
{
	if (!destination->path)
		return 0;
	int r = fsync(destination->fd) < 0 ? -errno : 0;
	if (r == 0 && !destination->draft_path)
		r = take_draft_name(destination);
	if (r == 0 && rename(destination->draft_path, destination->path) < 0)
		r = -errno;
	if (r < 0)
		return destination_fail(destination, r, error);
	free(destination->draft_path);
	destination->draft_path = NULL;
	return 0;
}

void destination_done(struct destination *destination)
{
	if (destination->draft_path)
		unlink(destination->draft_path);
	if (destination->fd > STDERR_FILENO)
		close(destination->fd);
	free(destination->draft_path);
	free(destination->path);
}
