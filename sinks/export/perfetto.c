/* The window goes out a slice at a time: a few megabytes are made in memory, and the store is let
 * go while the client takes them. Times alone say where to go on, as a live session's ids may
 * change.
 */
#include "sinks/export/perfetto.h"

#include <errno.h>

#include "sinks/export/perfetto_cut.h"

/* Each slice opens a block of every lane again, so it should hold many. */
#define SLICE_SIZE (8 * MIB)
#define PIECE_SIZE (256 * KIB)
/* Well under what a reader lets one sequence intern. */
#define MAX_TOLD_SIZE (4 * MIB)
#define MAX_QUEUES (FIRST_LOSS_SEQUENCE - FIRST_QUEUE_SEQUENCE)

/* The rest are written from their rows, or derived again by whoever reads the trace. */
#define WRITTEN_KINDS                                                                            \
	(KIND_BIT(FACT_IDENTITY) | KIND_BIT(FACT_BUFFER_EVENT) | KIND_BIT(FACT_TIMELINE) |       \
	 KIND_BIT(FACT_VULKAN_MEMORY) | KIND_BIT(FACT_GPU_SAMPLE) | KIND_BIT(FACT_COUNTER) |     \
	 KIND_BIT(FACT_SWITCH) | KIND_BIT(FACT_WAKING) | KIND_BIT(FACT_FTRACE) |                 \
	 KIND_BIT(FACT_FTRACE_FREQUENCY) | KIND_BIT(FACT_FTRACE_COUNTER) | KIND_BIT(FACT_LOSS) | \
	 KIND_BIT(FACT_CLOCK))
/* Those of one time make one packet, which cannot be split. */
#define JOINED_KINDS (KIND_BIT(FACT_COUNTER) | KIND_BIT(FACT_CLOCK))

struct progress_of_export {
	struct position facts; /* the last one written */
	int64_t facts_until;   /* every fact before this time is written */
	int64_t slices_until;  /* likewise for gpu_slice */
};

static void write_fact(struct cut *cut, uint32_t lane, const void *fact)
{
	switch (lane_kind(lane)) {
	case FACT_SWITCH:
		write_switch(cut, lane, fact);
		break;
	case FACT_WAKING:
		write_waking(cut, lane, fact);
		break;
	case FACT_FTRACE:
		write_ftrace(cut, lane, fact);
		break;
	case FACT_FTRACE_FREQUENCY:
	case FACT_FTRACE_COUNTER:
		write_ftrace_level(cut, lane, fact);
		break;
	case FACT_COUNTER:
		write_level(cut, lane_machine(lane), fact);
		break;
	case FACT_GPU_SAMPLE:
		write_gpu_sample(cut, lane_machine(lane), fact);
		break;
	case FACT_VULKAN_MEMORY:
		write_vulkan_event(cut, lane_machine(lane), fact);
		break;
	case FACT_IDENTITY:
		write_identity(cut, lane_machine(lane), fact);
		break;
	case FACT_CLOCK:
		write_clock(cut, fact);
		break;
	case FACT_LOSS:
		write_loss(cut, fact);
		break;
	default:
		write_frame_fact(cut, lane, fact);
	}
}

static void bound_told(struct cut *cut)
{
	if (unlikely(cut->told_size > MAX_TOLD_SIZE || cut->n_queues == MAX_QUEUES))
		forget_told(cut);
}

static void write_facts(struct cut *cut, struct progress_of_export *progress)
{
	struct merge merge;
	merge_open(&merge, reader_own_snapshot(cut->reader),
	           &(struct merge_request){ .kinds = WRITTEN_KINDS,
	                                    .after = progress->facts,
	                                    .until = POSITION_AT_END_OF(cut->limit - 1) });
	const struct fact *fact;
	for (uint32_t lane; (fact = merge_next(&merge, &lane));) {
		if (unlikely(cut->out.size >= SLICE_SIZE) &&
		    (fact->ts != progress->facts.ts || !(KIND_BIT(lane_kind(lane)) & JOINED_KINDS)))
			break;
		write_fact(cut, lane, fact);
		bound_told(cut);
		progress->facts = (struct position){ fact->ts, lane, fact->ordinal };
	}
	progress->facts_until = fact ? fact->ts : cut->limit;
	merge_close(&merge);
	flush_bundles(cut);
}

/* Catches up with the facts, or fills the slice. */
static void write_gpu_slices(struct cut *cut, struct progress_of_export *progress)
{
	struct scan scan = { 0 };
	scan_start(&scan, cut->reader,
	           (struct scan_request){ .table = TABLE_GPU_SLICE,
	                                  .from = progress->slices_until,
	                                  .to = progress->facts_until - 1,
	                                  .filter_column = NO_FILTER });
	const struct gpu_slice_row *row;
	for (int64_t ts = -1; (row = scan_next(&scan)); ts = row->ts) {
		if (cut->out.size >= SLICE_SIZE && row->ts != ts)
			break;
		write_gpu_slice(cut, row);
		bound_told(cut);
	}
	progress->slices_until = row ? row->ts : progress->facts_until;
	scan_stop(&scan);
}

static int hand_over(struct cut *cut, const struct perfetto_request *request, struct error *error)
{
	end_packet(cut);
	reader_end(cut->reader);
	struct bytes rest = buffer_bytes(&cut->out);
	for (struct bytes piece; error->code == 0 && bytes_size(rest) &&
	                         bytes_take(&rest, MIN(bytes_size(rest), PIECE_SIZE), &piece);)
		if (!request->write(request->context, piece))
			error_set(error, -ECANCELED, "cancelled");
	cut->out.size = 0;
	return error->code;
}

static int next_slice(struct cut *cut, const struct perfetto_request *request, int64_t from,
                      struct error *error)
{
	int64_t held_from = reader_bounds(cut->reader).start_ts;
	if (hand_over(cut, request, error) < 0 || reader_begin(cut->reader) < 0)
		return error->code;
	if (reader_bounds(cut->reader).start_ts > MAX(from, held_from))
		return error_set(error, -ESTALE,
		                 "retention deleted part of the window before it was written; pin "
		                 "the session, or read the export faster");
	forget_told(cut);
	gpu_begin(cut);
	return 0;
}

static void write_window(struct cut *cut, const struct perfetto_request *request,
                         struct error *error)
{
	struct progress_of_export progress = { POSITION_AT_END_OF(cut->edge), cut->since,
		                               cut->since };
	while (progress.slices_until < cut->limit && reader_snapshot(cut->reader)) {
		if (cut->out.size >= SLICE_SIZE &&
		    next_slice(cut, request, progress.slices_until, error) < 0)
			return;
		if (progress.slices_until < progress.facts_until)
			write_gpu_slices(cut, &progress);
		else
			write_facts(cut, &progress);
	}
}

int perfetto_export(struct reader *reader, const struct perfetto_request *request,
                    struct error *error)
{
	struct cut cut = { .reader = reader,
		           .since = request->since,
		           .limit = request->limit,
		           .edge = request->since - 1 };
	forget_told(&cut);
	write_device(&cut);
	describe_counters(&cut);
	gpu_begin(&cut);
	if (cut.since > 0) {
		carry_sched(&cut);
		carry_counters(&cut);
		carry_gpu_slices(&cut);
		carry_frames(&cut);
		carry_losses(&cut);
	}
	write_window(&cut, request, error);
	if (cut.limit < INT64_MAX && error->code == 0) {
		finish_tasks(&cut);
		finish_counters(&cut);
		finish_frames(&cut);
	}
	flush_bundles(&cut);
	hand_over(&cut, request, error);

	free_bundles(&cut);
	map_done(&cut.told);
	map_done(&cut.bindings);
	map_done(&cut.counters);
	map_done(&cut.contexts);
	map_done(&cut.tracks);
	pool_done(&cut.track_texts);
	buffer_done(&cut.out);
	return error->code;
}
