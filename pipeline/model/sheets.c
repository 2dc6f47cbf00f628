#include "pipeline/model/sheets.h"

SHAPE_DEFINE(machine_row, MACHINE_ROW_COLUMNS, 1);
SHAPE_DEFINE(cpu_row, CPU_ROW_COLUMNS, 1);
SHAPE_DEFINE(gpu_row, GPU_ROW_COLUMNS, 1);
SHAPE_DEFINE(metadata_row, METADATA_ROW_COLUMNS, 1);
SHAPE_DEFINE(stat_count, STAT_COUNT_COLUMNS, 2);
SHAPE_DEFINE(counter_spec, COUNTER_SPEC_COLUMNS, 3);
SHAPE_DEFINE(counter_membership, COUNTER_MEMBERSHIP_COLUMNS, 4);

const struct shape *const sheet_shapes[SHEET_COUNT] = {
	[SHEET_MACHINE] = &machine_row_shape,
	[SHEET_CPU] = &cpu_row_shape,
	[SHEET_GPU] = &gpu_row_shape,
	[SHEET_METADATA] = &metadata_row_shape,
	[SHEET_STATS] = &stat_count_shape,
	[SHEET_COUNTER_SPEC] = &counter_spec_shape,
	[SHEET_COUNTER_GROUP] = &counter_membership_shape,
};
