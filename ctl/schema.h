/* The names of the tables and columns that SQL can use on this connection. */
#pragma once

#include "ctl/connection.h"

struct schema_entry {
	char *table;
	char *column;
};

/* Starts zeroed. A table's columns are adjacent and in order. */
struct schema {
	struct schema_entry *entries;
	size_t n_entries;
};

/* Asks the daemon, unless the schema is loaded already. `session` may be NULL. */
int schema_load(struct schema *schema, struct connection *connection, const char *session,
                struct error *error);

/* Leaves it empty, to be loaded again. */
void schema_done(struct schema *schema);
