/* The running daemon's parts, which every client shares. */
#pragma once

#include "daemon/sources/source.h"

struct service {
	const struct options *options;
	struct store *store;
	struct sources sources;
	struct attachments *attachments;
	struct shipper *shipper; /* to ClickHouse; NULL without --clickhouse */
	bool keeps_raw;          /* for every source */
	int64_t started_at;
	atomic_int n_clients;
	atomic_int n_queries; /* running */
};
