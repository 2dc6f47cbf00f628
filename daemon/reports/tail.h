/* Finds each row of a timed table once, as a session grows (docs/commands.md has the promises).
 * It works in rounds, each within one read of the store, and keeps no rows in between. */
#pragma once

#include "daemon/reports/tail_horizon.h"
#include "daemon/reports/tail_memory.h"

struct tail {
	enum table_id table;
	/* Takes a row. Returns false to end the round after it. */
	bool (*take)(void *context, const union cell *row);
	void *context;

	struct tail_memory memory;
	struct tail_horizon horizon;
	struct map waiting; /* rows that have been claimed, but are not yet closed */
	int64_t from;       /* earlier facts have had all their effects looked at */
	int64_t read_until; /* likewise, but within the facts that there were; -1 at first */
	int64_t expired_until;
	bool has_missed_rows; /* they expired before they were read; for the caller to clear */

	/* The round. */
	struct reader *reader;
	int64_t until; /* later rows, and rows that end later, wait */
	bool is_last, is_full;
};

/* Set `take` and `context` afterwards. */
void tail_init(struct tail *tail, enum table_id table, int64_t patience_ns);
void tail_done(struct tail *tail);

/* `record` is the session's, from before the reader began. Once that has ended, open rows are given
 * as they are. Returns whether it has given every row that is ready. */
bool tail_run_round(struct tail *tail, struct reader *reader, const struct session_record *record);

/* Whether time alone can make more rows ready. */
static inline bool tail_awaits_cpus(const struct tail *tail)
{
	return tail->horizon.ts < tail->horizon.latest_ts;
}
