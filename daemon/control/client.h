/* One connection to the control socket. The loop reads its requests, so that a cancellation or a
 * hang-up is seen at once; a thread of its own serves them, in order. */
#pragma once

#include <uv.h>

#include "daemon/control/methods.h"

struct clients {
	LIST_HEAD(, client) list;
	uv_timer_t idle_timer;
};

/* All are for the loop's thread. */
void clients_init(struct clients *clients, uv_loop_t *loop);
/* A client frees itself, and leaves the list, once it has closed. */
void client_accept(uv_stream_t *listener, struct service *service, struct clients *clients);
/* Cancels what it is doing, and closes it once that has been answered. */
void clients_stop(struct clients *clients);
