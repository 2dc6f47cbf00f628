/* Local stream sockets, with a thread for each connection. */
#pragma once

#include "tests/sim/base.h"

/* These two print the address on standard output once it accepts connections. Port 0 is any free
 * one, and a path that starts with @ is abstract. */
int listen_on_path(const char *path);
int listen_on_loopback(uint16_t port);

/* The connection is closed when `serve` returns. */
void serve_forever(int listener, void (*serve)(int fd, const void *context), const void *context)
	__attribute__((noreturn));

/* These two return false when the peer has gone. */
bool receive_all(int fd, void *data, size_t size);
bool send_all(int fd, const void *data, size_t size);
