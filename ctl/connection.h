/* The socket to the daemon: finds it, sends bytes and receives whole messages. */
#pragma once

#include <msgpack.h>

#include "pipeline/base/error.h"

struct connection {
	int fd;
	uint32_t last_request_id;
	msgpack_unpacker unpacker;
	msgpack_unpacked received;
};

/* With a NULL `path`, looks where a daemon listens by default. The first call gives a daemon that
 * is just starting a moment to appear. Close it only after success. */
int connection_open(struct connection *connection, const char *path, struct error *error);
void connection_close(struct connection *connection);
/* Makes the first call fail at once too. */
void connection_never_wait(void);

/* If `file` is not NULL, that descriptor travels with the first byte. */
int connection_send(struct connection *connection, const char *data, size_t size, const int *file,
                    struct error *error);

/* Waits for the next message, which is valid until the next call. NULL on failure. */
const msgpack_object *connection_receive(struct connection *connection, struct error *error);

/* For a message that breaks the protocol. Returns the error's code. */
int connection_reject_message(struct error *error);
