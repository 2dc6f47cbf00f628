/* --clickhouse: a thread that sends every session as it grows. The store is its spool, so nothing
 * else ever waits for it. */
#pragma once

#include "daemon/fleet/shipment.h"
#include "daemon/sources/sources.h"

struct shipper *shipper_start(struct sources *sources, const struct options *options,
                              struct error *error);
/* Takes NULL. */
void shipper_stop(struct shipper *shipper);

struct shipper_status {
	const char *server, *rig; /* valid until shipper_stop() */
	struct shipment_totals totals;
	int64_t n_failures;
	int64_t n_expired;    /* rows */
	int64_t n_pending;    /* sessions that are live, or not yet sent in full */
	int64_t n_removed;    /* before they were sent in full */
	int64_t lag_ns;       /* what was stored longer ago than this has been sent */
	struct error failure; /* unless it is over */
};

/* From any thread. */
struct shipper_status shipper_read_status(struct shipper *shipper);
