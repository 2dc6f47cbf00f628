#include "daemon/reports/doctor.h"

#include <inttypes.h>
#include <stdlib.h>

#define SAMPLED_SLICES 10000
/* The first stages of any recording were submitted before it began. */
#define TOLERATED_ORPHANS 64

const char *severity_name(enum severity severity)
{
	static const char *const names[SEVERITY_COUNT] = { "error", "warning" };
	return names[severity];
}

void findings_add(struct findings *findings, struct finding finding, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	finding.what = xvasprintf(format, arguments);
	va_end(arguments);
	*ARRAY_PUSH(findings->items, findings->count) = finding;
}

void findings_done(struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		free(findings->items[i].what);
	free(findings->items);
}

static void examine_ending(struct reader *reader, struct findings *findings)
{
	int64_t state = session_describe(reader_session(reader)).state;
	if (state == SESSION_INTERRUPTED || state == SESSION_FAILED)
		findings_add(
			findings,
			(struct finding){ SEVERITY_WARNING, "session_cut_short", NULL_INT,
		                          .remedy = "gtraced's log has the cause. Ingest a file "
		                                    "again; end a live recording with `gtracectl "
		                                    "detach`, which keeps its tail." },
			"The session %s, so the end of the recording may be missing.",
			state == SESSION_FAILED ? "failed" : "was interrupted");
}

static int64_t count_facts(const struct reader *reader, enum fact_kind kind)
{
	size_t n_lanes;
	const struct lane_info *lanes = reader_lanes(reader, &n_lanes);
	int64_t count = 0;
	for (size_t i = 0; i < n_lanes; i++)
		if (lane_kind(lanes[i].lane) == kind)
			count += lanes[i].span.count;
	return count;
}

/* Among the latest slices, the stages that name a submission, and those of them that found none. */
static void sample_stages(struct reader *reader, int64_t *n_stages, int64_t *n_orphans)
{
	struct scan_request request = SCAN_ALL(TABLE_GPU_SLICE);
	request.backward = true;
	struct scan scan = { 0 };
	scan_start(&scan, reader, request);
	const struct gpu_slice_row *row;
	for (size_t i = 0; i < SAMPLED_SLICES && (row = scan_next(&scan)); i++) {
		if (row->hw_queue_id == NULL_INT || row->submission_id == NULL_INT ||
		    row->submission_id == 0)
			continue;
		++*n_stages;
		*n_orphans += row->submit_id == NULL_INT;
	}
	scan_stop(&scan);
}

static void examine_submits(struct reader *reader, struct findings *findings)
{
	struct finding finding = {
		SEVERITY_WARNING, "stages_without_submits", count_facts(reader, FACT_RENDER_STAGE),
		.remedy = "Submits come from the GPU vendor's Vulkan layer or driver: turn it on "
			  "for each app, and give its data source a place in data_sources and a "
			  "target_buffer that does not overflow. OpenGL work has no submits."
	};
	if (finding.count > 0 && count_facts(reader, FACT_SUBMIT) == 0) {
		findings_add(findings, finding,
		             "There are render stages but no vkQueueSubmit events, so GPU work "
		             "cannot be tied to the call that asked for it.");
		return;
	}
	int64_t n_stages = 0;
	finding.count = 0;
	sample_stages(reader, &n_stages, &finding.count);
	if (finding.count > MAX(TOLERATED_ORPHANS, n_stages / 10))
		findings_add(
			findings, finding,
			"Of the latest %" PRId64 " render stages, %" PRId64
			" name a submission for which their process has no vkQueueSubmit event.",
			n_stages, finding.count);
}

void doctor_examine(struct reader *reader, struct findings *findings)
{
	examine_ending(reader, findings);
	examine_stats(reader, findings);
	examine_config(reader, findings);
	examine_submits(reader, findings);
}
