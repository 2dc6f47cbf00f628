/* A socket that takes raw traces, a session for each connection. For the loop's thread. */
#pragma once

#include <uv.h>

#include "daemon/sources/workers.h"

struct listener *listener_start(uv_loop_t *loop, struct workers *workers, const char *address,
                                struct error *error);
/* It frees itself. Its connections go on until the workers stop. Takes NULL. */
void listener_stop(struct listener *listener);
