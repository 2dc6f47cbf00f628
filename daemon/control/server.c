#include "daemon/control/server.h"

#include "daemon/log.h"

static void connection_cb(uv_stream_t *listener, int status)
{
	struct server *server = listener->data;
	if (status < 0)
		log_warning("Cannot accept a client: cause=%s", uv_strerror(status));
	else
		client_accept(listener, server->service, &server->clients);
}

int server_start(struct server *server, uv_loop_t *loop, struct service *service, const char *path,
                 struct error *error)
{
	*server = (struct server){ .service = service };
	struct error cause = { 0 };
	int fd = address_of_path(path, &server->address, &cause) < 0
	                 ? -1
	                 : address_listen(&server->address, &cause);
	if (fd < 0)
		return error_set(error, cause.code, "cannot listen on %s: %s", path, cause.message);
	uv_pipe_init(loop, &server->listener, false);
	server->listener.data = server;
	server->is_listening = true;
	int r = uv_pipe_open(&server->listener, fd);
	if (r == 0)
		r = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, connection_cb);
	return r < 0 ? error_set(error, r, "cannot listen on %s: %s", path, uv_strerror(r)) : 0;
}

void server_stop(struct server *server)
{
	if (!server->is_listening)
		return;
	server->is_listening = false;
	address_unlink(&server->address);
	uv_close((uv_handle_t *)&server->listener, NULL);
	clients_stop(&server->clients);
}
