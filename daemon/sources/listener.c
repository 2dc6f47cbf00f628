#include "daemon/sources/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/sources/address.h"
#include "daemon/sources/session_name.h"

/* A device that loses power never closes its connection. These find that out within a minute. */
#define KEEPALIVE_IDLE_S 30
#define KEEPALIVE_INTERVAL_S 3

struct listener {
	uv_poll_t poll;
	int socket;
	struct address address;
	const char *text;
	struct workers *workers;
};

struct connection {
	struct source_request request;
	struct sources *sources;
	struct pool pool;
};

static void connection_free(struct connection *connection)
{
	close(connection->request.input);
	pool_done(&connection->pool);
	free(connection);
}

static void serve_connection(void *argument)
{
	struct connection *connection = argument;
	const struct source_request *request = &connection->request;
	struct source_result result = { 0 };
	struct error error = { 0 };
	/* A connection has no session until it says something. */
	struct pollfd fds[] = { { request->input, POLLIN, 0 }, { request->stop_fd, POLLIN, 0 } };
	while (poll(fds, ARRAY_SIZE(fds), -1) < 0 && errno == EINTR)
		;
	if (recv(request->input, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
		source_run(connection->sources, request, &result, &error);
	else if (!*request->cancelled)
		error_set(&error, -ENODATA,
		          "the connection closed after 0 bytes; check that the sender is "
		          "recording, and writes its trace to the socket");
	source_result_done(&result, request, &error);
	connection_free(connection);
}

static void describe(const struct listener *listener, struct connection *connection,
                     const struct address *peer)
{
	struct session_record *session = &connection->request.session;
	char host[NI_MAXHOST];
	char port[NI_MAXSERV];
	const struct sockaddr *local = (const struct sockaddr *)&listener->address.socket;
	if (local->sa_family != AF_UNIX &&
	    getnameinfo(local, listener->address.size, NULL, 0, port, sizeof(port),
	                NI_NUMERICSERV) == 0 &&
	    getnameinfo((const struct sockaddr *)&peer->socket, peer->size, host, sizeof(host),
	                NULL, 0, NI_NUMERICHOST) == 0) {
		session->name = pool_printf(&connection->pool, "tcp%s", port);
		session->origin = pool_printf(&connection->pool, "%s to port %s", host, port);
		return;
	}
	const char *path = strchrnul(listener->text, ':');
	path += strspn(path, ":@");
	session->name = pool_add(&connection->pool, session_name_from_path(string_bytes(path)));
	session->origin = pool_add_string(&connection->pool, listener->text);
}

static void readable_cb(uv_poll_t *handle, int status, int events)
{
	(void)status, (void)events;
	struct listener *listener = handle->data;
	struct address peer = { .size = sizeof(peer.socket) };
	int fd = accept4(listener->socket, (struct sockaddr *)&peer.socket, &peer.size,
	                 SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0)
		return;
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_IDLE_S }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ KEEPALIVE_INTERVAL_S }, sizeof(int));
	struct connection *connection = xcalloc(1, sizeof(*connection));
	connection->request = workers_request(listener->workers, fd);
	connection->sources = listener->workers->sources;
	describe(listener, connection, &peer);
	if (workers_spawn(listener->workers, "connection", serve_connection, connection))
		return;
	log_warning("Connection refused: address=%s cause=there are %d sources already",
	            listener->text, MAX_WORKERS);
	connection_free(connection);
}

struct listener *listener_start(uv_loop_t *loop, struct workers *workers, const char *address,
                                struct error *error)
{
	struct listener *listener = xmalloc(sizeof(*listener));
	*listener = (struct listener){ .text = address, .workers = workers };
	struct error cause = { 0 };
	if (address_parse(address, &listener->address, &cause) == 0)
		listener->socket = address_listen(&listener->address, &cause);
	if (cause.code < 0) {
		error_set(error, cause.code, "cannot listen on %s: %s", address, cause.message);
		free(listener);
		return NULL;
	}
	address_share(&listener->address);
	uv_poll_init(loop, &listener->poll, listener->socket);
	listener->poll.data = listener;
	uv_poll_start(&listener->poll, UV_READABLE, readable_cb);
	return listener;
}

static void closed_cb(uv_handle_t *handle)
{
	struct listener *listener = handle->data;
	address_unlink(&listener->address);
	close(listener->socket);
	free(listener);
}

void listener_stop(struct listener *listener)
{
	if (listener)
		uv_close((uv_handle_t *)&listener->poll, closed_cb);
}
