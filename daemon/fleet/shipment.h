/* Sends one session to ClickHouse in rounds. A round reads a batch of rows from the store, lets go
 * of the store, and only then uses the network. After a failure it can only be freed. */
#pragma once

#include "daemon/fleet/tracker.h"
#include "daemon/options.h"
#include "sinks/export/clickhouse.h"

struct route {
	struct clickhouse *server;
	const char *rig;
	const atomic_bool *cancelled;
	bool is_remembered; /* in the sessions' memos, to resume from */
};

struct shipment_totals {
	int64_t rows, bytes;
};

struct shipment {
	const struct route *route;
	struct session *session;
	struct fleet_identity identity;
	struct tracker tracker;
	bool has_begun;
	bool was_on_server;
	bool is_memo_behind;
	uint64_t description_sent; /* a hash of the row of `sessions` */
};

/* --rig, or else this host's name. To free. */
char *rig_name(const struct options *options);
/* Makes the database and its tables, unless they are there. */
int route_open(const struct route *route, struct error *error);

/* NULL on failure. */
struct shipment *shipment_new(const struct route *route, struct session *session,
                              struct error *error);
void shipment_free(struct shipment *shipment);

/* Runs a few rounds, reading each while the one before is sent. Returns whether everything that was
 * stored when it was called has now been sent. */
bool shipment_advance(struct shipment *shipment, struct shipment_totals *totals,
                      struct error *error);
/* Tells the server that the session went before it was sent in full. */
int shipment_report_removal(const struct route *route, struct session *session,
                            struct error *error);
