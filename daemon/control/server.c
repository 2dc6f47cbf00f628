#include "daemon/control/server.h"

#include <errno.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/systemd.h"
#include "pipeline/base/folders.h"

static void connection_cb(uv_stream_t *listener, int status)
{
	struct server *server = listener->data;
	if (status < 0)
		log_warning("Cannot accept a client: cause=%s", uv_strerror(status));
	else
		client_accept(listener, server->service, &server->clients);
}

static int bind_path(struct server *server, const char *path, struct error *error)
{
	/* Who may use the daemon is up to the file's permissions. */
	if (*path == '@')
		return error_set(error, -EINVAL, "an abstract socket would be open to every user");
	if (address_of_path(path, &server->address, error) < 0)
		return error->code;
	make_parent_folders(path);
	server->socket = address_listen(&server->address, error);
	server->owns_file = server->socket >= 0;
	return error->code;
}

int server_open(struct server *server, const char *path, struct error *error)
{
	*server = (struct server){ .address.size = sizeof(server->address.socket) };
	if (systemd_take_socket(&server->socket, error) < 0)
		return error->code;
	struct error cause = { 0 };
	if (server->socket >= 0)
		getsockname(server->socket, (struct sockaddr *)&server->address.socket,
		            &server->address.size);
	else if (bind_path(server, path, &cause) < 0)
		error_set(error, cause.code, "cannot listen on %s: %s", path, cause.message);
	return error->code;
}

const char *server_path(const struct server *server)
{
	return ((const struct sockaddr_un *)&server->address.socket)->sun_path;
}

int server_start(struct server *server, uv_loop_t *loop, struct service *service,
                 struct error *error)
{
	uv_pipe_init(loop, &server->listener, false);
	server->listener.data = server;
	server->service = service;
	int r = uv_pipe_open(&server->listener, server->socket);
	if (r == 0) {
		server->socket = -1;
		r = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, connection_cb);
	}
	return r < 0 ? error_set(error, r, "cannot listen on %s: %s", server_path(server),
	                         uv_strerror(r))
	             : 0;
}

void server_stop(struct server *server)
{
	if (server->owns_file)
		address_unlink(&server->address);
	server->owns_file = false;
	if (server->socket >= 0)
		close(server->socket);
	server->socket = -1;
	if (!server->service || uv_is_closing((uv_handle_t *)&server->listener))
		return;
	uv_close((uv_handle_t *)&server->listener, NULL);
	clients_stop(&server->clients);
}
