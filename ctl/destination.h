/* A file that is written whole or not at all. Standard output, pipes and devices cannot be held
 * back, and get the bytes as they come. */
#pragma once

#include <stddef.h>

#include "pipeline/base/error.h"

struct destination {
	const char *name; /* for messages */
	int fd;
	char *path;       /* what to replace on success; NULL if written directly */
	char *draft_path; /* where the bytes are meanwhile; NULL while that has no name */
};

/* "-" is standard output. Call destination_done() whether or not it succeeds. */
int destination_open(struct destination *destination, const char *path, struct error *error);
/* Returns 0 or a negative errno. */
int destination_write(struct destination *destination, const char *data, size_t size);
int destination_commit(struct destination *destination, struct error *error);
/* Discards what was not committed. */
void destination_done(struct destination *destination);

/* Words a negative errno. Returns the error's code. */
int destination_fail(const struct destination *destination, int cause, struct error *error);
