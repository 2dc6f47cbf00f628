/* The loss view: what the device or the pipeline lost. Other views add the rows that they refuse.
 */
#include "pipeline/views/losses.h"

#include "pipeline/views/fold.h"

static void apply(struct fold *fold, uint32_t lane, const void *any_fact)
{
	const struct loss_fact *fact = any_fact;
	/* The pipeline counts its own. */
	if (lane == LANE_OF_TOO_LATE)
		*stat_value(fold_map(fold, LEDGER_STATS), STAT_events_behind_horizon, NULL_INT) +=
			fact->count;
	if (lane == LANE_OF_DAMAGE)
		++*stat_value(fold_map(fold, LEDGER_STATS), STAT_stored_data_damaged, NULL_INT);
	fold_add_loss(fold, &(struct loss_row){ .id = fact_row_id(lane, fact, 0),
	                                        .ts = fact->ts,
	                                        .dur = fact->dur,
	                                        .cause = fact->cause,
	                                        .count = fact->count,
	                                        .machine_id = fact->machine,
	                                        .sequence_id = fact->sequence,
	                                        .cpu = fact->cpu,
	                                        .byte_offset = fact->offset,
	                                        .byte_count = fact->size });
}

const struct view losses_view = { .kinds = KIND_BIT(FACT_LOSS),
	                          .segment_facts = 8192,
	                          .apply = apply };
