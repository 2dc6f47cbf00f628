#include "daemon/fleet/prometheus.h"

struct prometheus *prometheus_start(uv_loop_t *loop, struct service *service, const char *address,
                                    struct error *error)
{
	(void)loop;
	(void)service;
	(void)address;
	(void)error;
	return NULL; /* TODO */
}
void prometheus_stop(struct prometheus *prometheus)
{
	(void)prometheus;
}
