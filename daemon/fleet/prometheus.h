/* --metrics: serves the daemon's health over HTTP, on a thread of its own (docs/monitoring.md). */
#pragma once

#include <uv.h>

#include "daemon/service.h"

struct prometheus *prometheus_start(uv_loop_t *loop, struct service *service, const char *address,
                                    struct error *error);
/* On the loop's thread. Takes NULL. */
void prometheus_stop(struct prometheus *prometheus);
