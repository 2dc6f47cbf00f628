/* The control socket. */
#pragma once

#include "daemon/control/client.h"
#include "daemon/sources/address.h"

struct server {
	uv_pipe_t listener;
	bool is_listening;
	struct address address;
	struct service *service;
	struct client_list clients;
};

/* Stop it even if this fails. */
int server_start(struct server *server, uv_loop_t *loop, struct service *service, const char *path,
                 struct error *error);
/* The loop ends once the clients have closed. Takes a zeroed server too. */
void server_stop(struct server *server);
