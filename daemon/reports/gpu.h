/* What the reports that read the GPU view share. */
#pragma once

#include "daemon/reports/report.h"
#include "pipeline/views/gpu.h"
#include "sinks/store/tally.h"

bool session_has_facts(const struct reader *reader, enum fact_kind kind);

/* From the first segment whose stages may last until `from`, to the last with facts by `to`. */
struct page_range stage_segments(struct reader *reader, int64_t from, int64_t to);
/* The index of the page with the stages that began before retention's horizon and outlast it. It is
 * no segment's. Returns false if nothing has expired. */
bool find_carried_page(struct reader *reader, int64_t *index);
/* Its reach is -1 if the segment has no stages. */
struct stage_outline stage_outline_of(struct reader *reader, int64_t segment);

static inline enum fact_kind gpu_slice_kind(const struct gpu_slice_row *row)
{
	return lane_kind(row_id_lane(row->id));
}

void report_submits(struct report *report);
