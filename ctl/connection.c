#include "ctl/connection.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "ctl/failure.h"
#include "pipeline/base/memory.h"
#include "pipeline/base/time.h"
#include "proto/control.h"

#define READ_SIZE (64 * KIB)
#define MAX_PATH_LENGTH (sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1)
#define START_A_DAEMON "Start gtraced, or name its socket with --socket or $GTRACE_SOCKET"
/* In `gtraced & gtracectl ...` we are first. The daemon makes its socket before anything slow. */
#define PATIENCE_NS NS_PER_SECOND
#define RETRY_PAUSE_US 2000

static bool waits_for_daemon = true;

/* Returns the descriptor or a negative errno. */
static int connect_to(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if (strlen(path) > MAX_PATH_LENGTH)
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, strlen(path) + 1);

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	int cause = errno;
	close(fd);
	return -cause;
}

static bool nobody_listens(int result)
{
	return result == -ENOENT || result == -ECONNREFUSED;
}

static int explain(int result, const char *path, struct error *error)
{
	if (nobody_listens(result))
		return error_set(error, FAILURE_DISCONNECTED,
		                 "No daemon is listening on %s. " START_A_DAEMON, path);
	if (result == -EACCES)
		return error_set(error, FAILURE_DISCONNECTED,
		                 "No permission to use %s. Join the group that owns the socket, or "
		                 "start a gtraced of your own",
		                 path);
	if (result == -ENAMETOOLONG)
		return error_set(
			error, FAILURE_DISCONNECTED,
			"The socket's path is too long (at most %zu bytes). Give gtraced and "
			"gtracectl a shorter one with --socket: %s",
			MAX_PATH_LENGTH, path);
	return error_set(error, FAILURE_DISCONNECTED, "Cannot connect to %s: %s", path,
	                 strerror(-result));
}

/* Returns the descriptor, or the errno that says most, with the path that it is about. */
static int connect_to_either(const char **path, const char *fallback)
{
	int first = connect_to(*path);
	if (first >= 0 || !fallback)
		return first;
	int second = connect_to(fallback);
	if (nobody_listens(second))
		return first;
	*path = fallback;
	return second;
}

static int connect_within(const char *path, const char *fallback, int64_t patience_ns,
                          struct error *error)
{
	int64_t deadline = monotonic_ns() + patience_ns;
	for (;;) {
		const char *culprit = path;
		int fd = connect_to_either(&culprit, fallback);
		if (fd >= 0)
			return fd;
		/* A system service that is closed to us says nothing of a daemon of our own. */
		bool may_be_starting = nobody_listens(fd) || culprit == fallback;
		if (may_be_starting && monotonic_ns() < deadline)
			usleep(RETRY_PAUSE_US);
		else if (nobody_listens(fd) && fallback)
			return error_set(error, FAILURE_DISCONNECTED,
			                 "No daemon is listening on %s or %s. " START_A_DAEMON,
			                 path, fallback);
		else
			return explain(fd, culprit, error);
	}
}

static int find_daemon(const char *path, struct error *error)
{
	const char *variable = getenv("GTRACE_SOCKET");
	bool is_named = path || (variable && *variable);
	char *own = path ? xasprintf("%s", path) : control_user_socket();
	int fd = connect_within(own ? own : CONTROL_SYSTEM_SOCKET,
	                        own && !is_named ? CONTROL_SYSTEM_SOCKET : NULL,
	                        waits_for_daemon ? PATIENCE_NS : 0, error);
	free(own);
	connection_never_wait();
	return fd;
}

void connection_never_wait(void)
{
	waits_for_daemon = false;
}

int connection_open(struct connection *connection, const char *path, struct error *error)
{
	int fd = find_daemon(path, error);
	if (fd < 0)
		return fd;
	*connection = (struct connection){ .fd = fd };
	msgpack_unpacked_init(&connection->received);
	if (msgpack_unpacker_init(&connection->unpacker, READ_SIZE))
		return 0;
	close(fd);
	return error_set(error, FAILURE_OTHER, "Out of memory");
}

void connection_close(struct connection *connection)
{
	msgpack_unpacked_destroy(&connection->received);
	msgpack_unpacker_destroy(&connection->unpacker);
	close(connection->fd);
}

static int connection_lost(int cause, struct error *error)
{
	if (cause != EPIPE && cause != ECONNRESET)
		return error_set(error, FAILURE_DISCONNECTED, "Cannot talk to the daemon: %s",
		                 strerror(cause));
	return error_set(error, FAILURE_DISCONNECTED,
	                 "The daemon stopped before it finished answering. See gtraced's log for "
	                 "the cause, and start it again");
}

int connection_send(struct connection *connection, const char *data, size_t size, const int *file,
                    struct error *error)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct iovec rest = { .iov_base = (void *)data, .iov_len = size };
	struct msghdr message = { .msg_iov = &rest, .msg_iovlen = 1 };
	if (file) {
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
		struct cmsghdr *header = CMSG_FIRSTHDR(&message);
		header->cmsg_level = SOL_SOCKET;
		header->cmsg_type = SCM_RIGHTS;
		header->cmsg_len = CMSG_LEN(sizeof(int));
		memcpy(CMSG_DATA(header), file, sizeof(int));
	}
	while (rest.iov_len > 0) {
		ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(connection->fd, &message, MSG_NOSIGNAL));
		if (sent < 0)
			return connection_lost(errno, error);
		rest.iov_base = (char *)rest.iov_base + sent;
		rest.iov_len -= (size_t)sent;
		message.msg_controllen = 0;
	}
	return 0;
}

static int read_more(struct connection *connection, struct error *error)
{
	msgpack_unpacker *unpacker = &connection->unpacker;
	if (!msgpack_unpacker_reserve_buffer(unpacker, READ_SIZE))
		return error_set(error, FAILURE_DISCONNECTED, "Out of memory");
	ssize_t size = TEMP_FAILURE_RETRY(read(connection->fd, msgpack_unpacker_buffer(unpacker),
	                                       msgpack_unpacker_buffer_capacity(unpacker)));
	if (size <= 0)
		return connection_lost(size == 0 ? ECONNRESET : errno, error);
	msgpack_unpacker_buffer_consumed(unpacker, (size_t)size);
	return 0;
}

const msgpack_object *connection_receive(struct connection *connection, struct error *error)
{
	do {
		msgpack_unpack_return r =
			msgpack_unpacker_next(&connection->unpacker, &connection->received);
		if (r == MSGPACK_UNPACK_SUCCESS)
			return &connection->received.data;
		if (r != MSGPACK_UNPACK_CONTINUE) {
			connection_reject_message(error);
			return NULL;
		}
	} while (read_more(connection, error) == 0);
	return NULL;
}

int connection_reject_message(struct error *error)
{
	return error_set(error, FAILURE_DISCONNECTED,
	                 "The answer does not follow the control protocol. Check that the socket "
	                 "is gtraced's control socket");
}
