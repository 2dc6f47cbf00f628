#include "daemon/control/server.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/log.h"

static void connection_cb(uv_stream_t *listener, int status)
{
	struct server *server = listener->data;
	if (status < 0)
		log_warning("Cannot accept a client: cause=%s", uv_strerror(status));
	else
		client_accept(listener, server->service, &server->clients);
}

/* A daemon that was killed leaves its socket behind. */
static int clear_path(const char *path, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat file;
	if (strlen(path) >= sizeof(address.sun_path))
		return error_set(error, -ENAMETOOLONG, "a socket's path is at most %zu bytes",
		                 sizeof(address.sun_path) - 1);
	if (lstat(path, &file) < 0)
		return 0;
	if (!S_ISSOCK(file.st_mode))
		return error_set(error, -EEXIST, "something other than a socket is there");
	memcpy(address.sun_path, path, strlen(path) + 1);
	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool is_dead = connect(probe, (struct sockaddr *)&address, sizeof(address)) < 0 &&
	               errno == ECONNREFUSED;
	close(probe);
	if (!is_dead)
		return error_set(error, -EADDRINUSE, "another daemon is listening there");
	return unlink(path) < 0 ? error_set(error, -errno, "%s", strerror(errno)) : 0;
}

int server_start(struct server *server, uv_loop_t *loop, struct service *service, const char *path,
                 struct error *error)
{
	*server = (struct server){ .service = service };
	uv_pipe_init(loop, &server->listener, false);
	server->listener.data = server;
	if (clear_path(path, error) < 0)
		return error->code;
	int r = uv_pipe_bind(&server->listener, path);
	if (r == 0)
		r = uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, connection_cb);
	return r < 0 ? error_set(error, r, "%s", uv_strerror(r)) : 0;
}

void server_stop(struct server *server)
{
	if (uv_is_closing((uv_handle_t *)&server->listener))
		return;
	uv_close((uv_handle_t *)&server->listener, NULL);
	clients_stop(&server->clients);
}
