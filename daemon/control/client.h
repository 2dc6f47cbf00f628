/* One connection to the control socket. The loop reads its requests, so that a cancellation or a
 * hang-up is seen at once; a thread of its own serves them, in order. */
#pragma once

#include <uv.h>

#include "daemon/control/methods.h"

LIST_HEAD(client_list, client);

/* Both are for the loop's thread. A client frees itself, and leaves the list, once it has closed.
 */
void client_accept(uv_stream_t *listener, struct service *service, struct client_list *clients);
/* Cancels what it is doing, and closes it once that has been answered. */
void clients_stop(struct client_list *clients);
