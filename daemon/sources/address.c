#include "daemon/sources/address.h"

#include <errno.h>
#include <libgen.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "pipeline/base/bytes.h"

int address_of_path(const char *path, struct address *address, struct error *error)
{
	struct sockaddr_un *local = (struct sockaddr_un *)&address->socket;
	size_t length = strlen(path);
	if (length == 0 || length >= sizeof(local->sun_path))
		return error_set(error, -EINVAL, "a socket's path is 1 to %zu bytes",
		                 sizeof(local->sun_path) - 1);
	*address = (struct address){ 0 };
	local->sun_family = AF_UNIX;
	memcpy(local->sun_path, path, length);
	if (*path == '@')
		local->sun_path[0] = '\0';
	address->size =
		(socklen_t)(offsetof(struct sockaddr_un, sun_path) + length + (*path != '@'));
	return 0;
}

static int look_up(const char *host, const char *port, struct address *address, struct error *error)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	struct addrinfo *found;
	int rc = getaddrinfo(host, port, &hints, &found);
	if (rc != 0)
		return error_set(error, -EHOSTUNREACH, "cannot find the host '%s': %s", host,
		                 gai_strerror(rc));
	/* "localhost" has both kinds, and adb and most servers listen on IPv4 alone. */
	const struct addrinfo *chosen = found;
	while (chosen->ai_family != AF_INET && chosen->ai_next)
		chosen = chosen->ai_next;
	memcpy(&address->socket, chosen->ai_addr, chosen->ai_addrlen);
	address->size = chosen->ai_addrlen;
	freeaddrinfo(found);
	return 0;
}

int address_parse(const char *text, struct address *address, struct error *error)
{
	*address = (struct address){ 0 };
	if (strncmp(text, "unix:", strlen("unix:")) == 0)
		return address_of_path(text + strlen("unix:"), address, error);
	bool is_tcp = strncmp(text, "tcp:", strlen("tcp:")) == 0;
	const char *host = is_tcp ? text + strlen("tcp:") : text;
	const char *colon = is_tcp ? strrchr(host, ':') : NULL;
	const char *port = colon ? colon + 1 : host;
	uint64_t number;
	if (strlen(port) > strlen("65535") || !bytes_parse_integer(string_bytes(port), &number) ||
	    number == 0 || number > UINT16_MAX)
		return error_set(error, -EINVAL,
		                 "'%s' is not unix:PATH, tcp:HOST:PORT or a port from 1 to 65535",
		                 text);
	size_t length = colon ? (size_t)(colon - host) : 0;
	size_t brackets = length > 2 && host[0] == '[' && host[length - 1] == ']';
	char *name =
		length ? xstrndup(host + brackets, length - 2 * brackets) : xasprintf("127.0.0.1");
	int r = look_up(name, port, address, error);
	free(name);
	return r;
}

/* NULL unless the address is a file's. */
static const char *path_of(const struct address *address)
{
	const struct sockaddr_un *local = (const struct sockaddr_un *)&address->socket;
	return local->sun_family == AF_UNIX && local->sun_path[0] ? local->sun_path : NULL;
}

static int clear_path(const struct address *address, struct error *error)
{
	const char *path = path_of(address);
	struct stat file;
	if (!path || lstat(path, &file) < 0)
		return 0;
	if (!S_ISSOCK(file.st_mode))
		return error_set(error, -EEXIST, "something other than a socket is there");
	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool is_dead =
		connect(probe, (const struct sockaddr *)&address->socket, address->size) < 0 &&
		errno == ECONNREFUSED;
	close(probe);
	if (!is_dead)
		return error_set(error, -EADDRINUSE, "another daemon is listening there");
	return unlink(path) < 0 ? error_set(error, -errno, "%s", strerror(errno)) : 0;
}

int address_listen(const struct address *address, struct error *error)
{
	if (clear_path(address, error) < 0)
		return error->code;
	int fd = socket(address->socket.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(fd, (const struct sockaddr *)&address->socket, address->size) == 0 &&
	    listen(fd, SOMAXCONN) == 0)
		return fd;
	error_set(error, -errno, "%s", strerror(errno));
	if (fd >= 0)
		close(fd);
	return error->code;
}

void address_unlink(const struct address *address)
{
	if (path_of(address))
		unlink(path_of(address));
}

void address_share(const struct address *address)
{
	const char *path = path_of(address);
	if (!path)
		return;
	char *copy = xasprintf("%s", path);
	struct stat folder;
	if (stat(dirname(copy), &folder) == 0 && (folder.st_mode & S_ISGID))
		chmod(path, 0660);
	free(copy);
}
