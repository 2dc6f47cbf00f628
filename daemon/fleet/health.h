/* The daemon's health in Prometheus's text format (docs/monitoring.md). For one thread. */
#pragma once

#include "daemon/service.h"
#include "pipeline/base/map.h"

struct health {
	struct service *service;
	/* Since the daemon started. Summing the sessions would fall when one is removed. */
	struct intake {
		int64_t packets, bytes, losses;
	} total;
	struct map sessions; /* what each has added to that */
	int64_t started_at;  /* Unix nanoseconds */
};

void health_init(struct health *health, struct service *service);
void health_done(struct health *health);
void health_write(struct health *health, struct buffer *text);
