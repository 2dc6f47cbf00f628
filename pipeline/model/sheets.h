/* Sheets: the small tables of a session that have no time, and take effect on arrival. Each is a
 * map that is stored whole when it changes, so these columns are the store's format. */
#pragma once

#include "pipeline/base/shape.h"

enum sheet {
	SHEET_MACHINE,
	SHEET_CPU,
	SHEET_GPU,
	SHEET_METADATA,
	SHEET_STATS,
	SHEET_COUNTER_SPEC,
	SHEET_COUNTER_GROUP,
	SHEET_COUNT,
};

extern const struct shape *const sheet_shapes[SHEET_COUNT];

#define CPUS_PER_MACHINE 4096

static inline int64_t unique_cpu(int64_t machine, int64_t cpu)
{
	return machine * CPUS_PER_MACHINE + cpu;
}

static inline int64_t unique_gpu(int64_t machine, int64_t gpu)
{
	return machine << 32 | gpu;
}

/* A counter's id means something only within a scope: for a legacy descriptor its GPU, and for an
 * interned one a negative hash. A legacy sample that names no GPU has SCOPE_ANY_GPU. */
#define SCOPE_ANY_GPU ((int64_t)1 << 32)

/* clang-format off */

#define MACHINE_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, raw_id) \
	X(TEXT, sysname) \
	X(TEXT, release) \
	X(TEXT, version) \
	X(TEXT, arch) \
	X(INT, num_cpus) \
	X(TEXT, android_build_fingerprint) \
	X(TEXT, android_device_manufacturer) \
	X(INT, android_sdk_version) \
	X(INT, kernel_version, .flags = HIDDEN) /* KERNEL_VERSION() */ \
	X(INT, ftrace_start, .flags = HIDDEN) /* earlier ftrace events vanish */ \
	X(INT, ftrace_whole, .flags = HIDDEN) /* earlier ones make no rows, as some CPU lacks its own */
SHAPE_DECLARE(machine_row, MACHINE_ROW_COLUMNS);

#define KERNEL_VERSION(major, minor) ((int64_t)(major) * 1000 + (minor))

#define CPU_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, ucpu, .same_as = "id") \
	X(INT, cpu) \
	X(INT, cluster_id) \
	X(TEXT, processor) \
	X(INT, machine_id) \
	X(INT, capacity) \
	X(INT, arg_set_id)
SHAPE_DECLARE(cpu_row, CPU_ROW_COLUMNS);

#define GPU_ROW_COLUMNS(X) \
	X(INT, id) \
	X(INT, ugpu, .same_as = "id") \
	X(INT, gpu) \
	X(TEXT, name) \
	X(TEXT, vendor) \
	X(TEXT, model) \
	X(TEXT, architecture) \
	X(TEXT, uuid) \
	X(TEXT, pci_bdf) \
	X(INT, machine_id) \
	X(INT, arg_set_id) \
	X(ARGS, args)
SHAPE_DECLARE(gpu_row, GPU_ROW_COLUMNS);

#define METADATA_ROW_COLUMNS(X) \
	X(INT, id) \
	X(TEXT, name) \
	X(TEXT, key_type) \
	X(INT, int_value) \
	X(TEXT, str_value) \
	X(INT, machine_id)
SHAPE_DECLARE(metadata_row, METADATA_ROW_COLUMNS);

/* Keyed by the hash of the stat's name. */
#define STAT_COUNT_COLUMNS(X) \
	X(INT, name_hash) \
	X(INT, idx) \
	X(INT, value)
SHAPE_DECLARE(stat_count, STAT_COUNT_COLUMNS);

#define COUNTER_SPEC_COLUMNS(X) \
	X(INT, machine) \
	X(INT, scope) \
	X(INT, counter) \
	X(INT, gpu) \
	X(INT, position) /* in its descriptor */ \
	X(INT, looks_forward) \
	X(TEXT, name) \
	X(TEXT, description) \
	X(TEXT, unit)
SHAPE_DECLARE(counter_spec, COUNTER_SPEC_COLUMNS);

#define COUNTER_MEMBERSHIP_COLUMNS(X) \
	X(INT, machine) \
	X(INT, scope) \
	X(INT, counter) \
	X(INT, group_id) \
	X(TEXT, name) \
	X(TEXT, description)
SHAPE_DECLARE(counter_membership, COUNTER_MEMBERSHIP_COLUMNS);

/* clang-format on */
