#include "tests/sim/server.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

struct connection {
	int fd;
	void (*serve)(int fd, const void *context);
	const void *context;
};

static int listen_on(const struct sockaddr *address, socklen_t size, const char *name)
{
	int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
	if (fd < 0)
		die("cannot make a socket: %s", strerror(errno));
	if (address->sa_family == AF_INET) {
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	}
	if (bind(fd, address, size) < 0 || listen(fd, SOMAXCONN) < 0)
		die("cannot listen on %s: %s", name, strerror(errno));
	return fd;
}

int listen_on_path(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strlen(path);
	if (length >= sizeof(address.sun_path))
		die("cannot listen on %s: the path is too long", path);
	memcpy(address.sun_path, path, length);
	struct stat status;
	if (*path == '@')
		address.sun_path[0] = '\0';
	else if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
		unlink(path); /* left by a simulator that was killed */

	int fd = listen_on((struct sockaddr *)&address,
	                   (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length), path);
	dprintf(STDOUT_FILENO, "unix:%s\n", path);
	return fd;
}

int listen_on_loopback(uint16_t port)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
		                       .sin_port = htons(port),
		                       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	char name[16];
	format_text(name, sizeof(name), "port %u", port);
	int fd = listen_on((struct sockaddr *)&address, size, name);
	getsockname(fd, (struct sockaddr *)&address, &size);
	dprintf(STDOUT_FILENO, "tcp:%u\n", ntohs(address.sin_port));
	return fd;
}

static void *run_connection(void *argument)
{
	struct connection *connection = argument;
	connection->serve(connection->fd, connection->context);
	close(connection->fd);
	free(connection);
	return NULL;
}

/* Threads, so that killing the process cuts every connection, as unplugging a device does. */
void serve_forever(int listener, void (*serve)(int fd, const void *context), const void *context)
{
	for (;;) {
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		if (fd < 0 && (errno == EINTR || errno == ECONNABORTED))
			continue;
		if (fd < 0)
			die("cannot accept a connection: %s", strerror(errno));
		struct connection *connection = xcalloc(1, sizeof(*connection));
		*connection = (struct connection){ fd, serve, context };
		pthread_t thread;
		if (pthread_create(&thread, NULL, run_connection, connection) != 0)
			die("cannot start a thread");
		pthread_detach(thread);
	}
}

bool receive_all(int fd, void *data, size_t size)
{
	for (size_t offset = 0; offset < size;) {
		ssize_t count = recv(fd, (uint8_t *)data + offset, size - offset, 0);
		if (count > 0)
			offset += (size_t)count;
		else if (count == 0 || errno != EINTR)
			return false;
	}
	return true;
}

bool send_all(int fd, const void *data, size_t size)
{
	for (size_t offset = 0; offset < size;) {
		ssize_t count =
			send(fd, (const uint8_t *)data + offset, size - offset, MSG_NOSIGNAL);
		if (count >= 0)
			offset += (size_t)count;
		else if (errno != EINTR)
			return false;
	}
	return true;
}
