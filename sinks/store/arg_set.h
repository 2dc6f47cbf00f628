/* A row's args, which are its packed ones and then the columns that are args too. */
#pragma once

#include "pipeline/base/args.h"
#include "sinks/store/scan.h"

/* Zero it before its first use. Its args borrow from the row that they came from. */
struct arg_set {
	int64_t id;
	struct arg *args;
	size_t count;
	struct pool pool;
	enum table_id last_table; /* where the last set was found */
};

bool table_has_args(enum table_id table);

/* A key that comes twice keeps its last value. */
void arg_set_read(struct arg_set *set, struct reader *reader, enum table_id table, const void *row);
/* Reads the set with that id, which is empty if there is none. The scan keeps its row in memory. */
void arg_set_find(struct arg_set *set, struct reader *reader, int64_t id, struct scan *scan);
void arg_set_done(struct arg_set *set);
