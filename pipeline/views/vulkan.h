/* What the Vulkan parts of the counter view share. */
#pragma once

#include "pipeline/views/counters.h"

/* A process has a total for each driver scope, and two for each memory type. */
#define MEMORY_TYPES 64
enum {
	ALLOCATED_TOTALS = MEMORY_DEVICE * MEMORY_TYPES,
	BOUND_TOTALS = MEMORY_BOUND * MEMORY_TYPES,
	DRIVER_TOTALS = MEMORY_DRIVER * MEMORY_TYPES,
	TOTALS = DRIVER_TOTALS + 6
};

static inline enum memory_kind kind_of_total(int64_t total)
{
	return (enum memory_kind)(total / MEMORY_TYPES);
}

/* What an allocation's handle is. */
enum naming {
	MEMORY_HANDLE,
	BOUND_OBJECT,
	BOUND_RANGE,
	MEMORY_RANGE,
	DRIVER_ADDRESS_LOW, /* the low 32 bits, which is all that a reallocation tells */
	DRIVER_ADDRESS,     /* where those are taken */
	/* The rest are not allocations, but go by the handle that binds know a memory by. */
	BIND_TARGET, /* its size has a bit for each memory type that a bind has stated */
	BOUND_SUM,   /* plus such a type: the sum of those binds */
};

static inline bool is_bind(int64_t naming)
{
	return naming == BOUND_OBJECT || naming == BOUND_RANGE;
}

/* clang-format off */
#define ALLOCATION_COLUMNS(X) \
	X(INT, upid) X(INT, naming) X(INT, handle, .coding = DELTA) \
	X(INT, total) \
	X(INT, device, .coding = JOINT) \
	X(INT, device_life, .coding = JOINT) /* stale unless the device is still in that life */ \
	X(INT, count, .coding = JOINT) /* 1, or how many a sum is of */ \
	X(INT, may_alias, .coding = JOINT) \
	X(TEXT, function, .coding = JOINT) \
	X(INT, size) \
	X(INT, other) /* memory: what its binds call it; a bind: its memory */ \
	X(INT, memory_life) /* a bind is stale unless its memory has this one too */ \
	X(INT, address) /* where the handle is only made from that */ \
	X(INT, ts)
SHAPE_DECLARE(allocation, ALLOCATION_COLUMNS);

#define DEVICE_COLUMNS(X) X(INT, upid) X(INT, handle) X(INT, life)
SHAPE_DECLARE(device, DEVICE_COLUMNS);
/* clang-format on */

/* One fact's effect on one process. Each total that it touches gets one sample, at the end. */
struct change {
	struct fold *fold;
	int64_t machine;
	int64_t upid;
	const struct vulkan_memory_fact *fact;
	struct memory_level *touched[TOTALS];
	size_t n_touched;
};

/* Totals (vulkan_totals.c). */

struct memory_level *find_total(const struct change *change, int64_t total);
/* Adds allocations, or with a negative count releases them. */
void add_to_total(struct change *change, int64_t total, int64_t count, int64_t bytes);
void write_samples(const struct change *change, uint32_t lane, const void *fact);

/* Names (vulkan_live.c). A handle may be used again, for an object that has no name. */
void forget_name(const struct change *change, enum memory_kind kind, int64_t handle);
