/* The control socket. */
#pragma once

#include "daemon/control/client.h"
#include "daemon/sources/address.h"

struct server {
	struct address address;
	int socket;     /* until the listener has it; else -1 */
	bool owns_file; /* false if the socket is systemd's, and outlives us */
	uv_pipe_t listener;
	struct service *service; /* once started */
	struct client_list clients;
};

/* Takes the socket that systemd passed, else makes one at `path`. Clients can connect from here on,
 * and are answered once it starts. Stop it even if either fails. */
int server_open(struct server *server, const char *path, struct error *error);
int server_start(struct server *server, uv_loop_t *loop, struct service *service,
                 struct error *error);
/* The loop ends once the clients have closed. May be called again. */
void server_stop(struct server *server);

const char *server_path(const struct server *server);
