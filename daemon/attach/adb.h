/* Reaching a device's traced through the adb server. */
#pragma once

#include "daemon/attach/link.h"

/* The values of adb's environment variables, each NULL if it is not set. */
struct adb_environment {
	const char *serial;
	const char *server_socket;
	const char *server_address;
	const char *server_port;
};

/* Reads each variable with `get`, which works like getenv(). */
struct adb_environment adb_environment_read(const char *(*get)(void *context, const char *name),
                                            void *context);

/* Where adb itself would look for the server, in the form of address.h. To free. */
char *adb_server_address(const struct adb_environment *environment);

/* Leaves the link connected to the consumer socket. An empty serial means the only device. */
int adb_connect(struct link *link, const char *server, const char *serial, struct error *error);
