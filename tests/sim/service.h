/* The packets that the tracing service itself writes: what the device and the session are, clock
 * snapshots and lifecycle events. */
#pragma once

#include "tests/sim/random.h"
#include "tests/sim/recorder.h"

struct service {
	struct sequence sequence;
	struct random random;
	int64_t boot_unix_ns;
};

/* `data_sources` ends with NULL, and makes up the config of a recorder with no selection. */
void service_init(struct service *service, struct recorder *recorder, struct random random,
                  const char *const *data_sources);
/* Returns when to call it again. */
int64_t service_step(struct service *service);
void service_stop(struct service *service);

/* The fields of two packets that belong to a reading of the buffers rather than to the session. */
void service_put_read_completed(struct wire *wire, int64_t now);
void service_put_sync_marker(struct wire *wire);
