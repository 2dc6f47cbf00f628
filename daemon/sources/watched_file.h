/* One file of a watched folder: deciding whether it is new, has grown or has been read already, and
 * reading what has not. The sessions themselves say how far they got, in the same commits as their
 * rows, so no crash can lose or double any. */
#pragma once

#include "daemon/sources/workers.h"

/* What is remembered of a file once a source has finished with it, even if its session is removed.
 */
struct file_memo {
	int64_t offset; /* how much was read */
	int64_t fingerprint;
	int64_t was_refused; /* as no trace at all, which more bytes may change */
};

struct watched_file {
	int64_t identity; /* which survives a rename */
	struct file_memo memo;
	/* Set by the watcher, while the file is being read too. */
	atomic_bool has_writer;
	unsigned times_read;
};

/* 0 unless the path is a regular file. */
int64_t file_identity(int folder, const char *name, int64_t *size, int64_t *modified);

void read_watched_file(struct workers *workers, struct watched_file *file, int fd,
                       const char *path);
