/* A sequence's interned entries. An entry is compiled once, when it is defined, into the few texts
 * that facts will hold. A packet may use an entry before its definition: it then gets pending
 * texts, which the definition fills in for good. */
#pragma once

#include "pipeline/base/map.h"

#define NAME_PARTS 3

/* The tables: InternedData's fields, and some of our own for what legacy events define. */
enum name_table {
	NAMES_EVENT = 2,
	NAMES_FUNCTION = 5,
	NAMES_VULKAN_KEY = 22,
	NAMES_CONTEXT = 23,
	NAMES_QUEUE_OR_STAGE = 24,
	NAMES_KERNEL_SYMBOL = 26,
	NAMES_STRING_VALUE = 29,
	NAMES_COUNTER_DESCRIPTOR = 47,
	NAMES_COMPUTE_KERNEL = 1000,
	NAMES_COMPUTE_ARG = 1001,
	NAMES_LEGACY_QUEUE = 100000,
	NAMES_LEGACY_STAGE,
	NAMES_LEGACY_CONTEXT,
	NAMES_LEGACY_LIST,
	NAMES_EARLY_SAMPLES,
};

struct name {
	int64_t table;
	int64_t iid;
	const struct text *parts[NAME_PARTS];
	int64_t number;     /* the table's to use */
	int64_t early_uses; /* non-zero while the parts are pending */
	int64_t first_use_ts;
};

struct names {
	struct map map;
	struct pool pool;
	int64_t scope; /* unique in the trace, so that pending texts are */
};

struct output;

/* Empties the names, which may be zeroed. */
void names_reset(struct names *names, int64_t scope);

static inline size_t names_size(const struct names *names)
{
	return map_size(&names->map) + pool_size(&names->pool);
}

/* Only an entry that has been defined. */
struct name *names_find(const struct names *names, enum name_table table, uint64_t iid);

/* An entry for a fact at `ts` to use, whether or not it has been defined. */
struct name *names_use(struct names *names, enum name_table table, uint64_t iid, int64_t ts);

/* Defines or redefines the entry with name's table and iid, copying its parts. Returns how many
 * times it had been used before its definition. */
int64_t names_define(struct names *names, struct output *output, const struct name *name);
