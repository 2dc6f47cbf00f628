/* Socket addresses as users write them: unix:PATH (with @ for an abstract one), tcp:HOST:PORT,
 * tcp:PORT or PORT. Without a host it is loopback. */
#pragma once

#include <sys/socket.h>

#include "pipeline/base/error.h"

struct address {
	struct sockaddr_storage socket;
	socklen_t size;
};

/* Fails with -EINVAL if it is not one of those forms. It may block to look a host up. */
int address_parse(const char *text, struct address *address, struct error *error);
int address_of_path(const char *path, struct address *address, struct error *error);

/* Returns a listening socket that does not block. It takes the place of one that a dead process
 * left. */
int address_listen(const struct address *address, struct error *error);
/* Removes the socket's file, if it has one. */
void address_unlink(const struct address *address);
/* Opens the socket's file to its group, if its folder is set-group-ID: that says whose it is. */
void address_share(const struct address *address);
