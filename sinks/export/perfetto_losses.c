/* The losses that Perfetto has a way to state: those that happened on the device. */
#include "sinks/export/perfetto_cut.h"

/* A loss is known by its start, and lasts until its CPU or sequence is next heard from. */
#define LONGEST_CARRIED_NS (60 * CUT_MARGIN_NS)

static bool is_caused_by(const struct loss_fact *fact, enum stat_id stat)
{
	return text_hash(fact->cause) == text_hash(&stat_infos[stat].name);
}

/* An empty packet on either side of the gap, on a sequence that has nothing else. */
static void write_gap(struct cut *cut, int64_t machine, const struct loss_fact *fact)
{
	int64_t sequence = FIRST_LOSS_SEQUENCE + (int64_t)((uint64_t)fact->sequence % MAX_SOURCES);
	begin_packet(cut, machine, sequence, fact->ts, 0);
	put_int(begin_packet(cut, machine, sequence, saturating_add(fact->ts, fact->dur), 0),
	        PACKET_PREVIOUS_DROPPED, true);
}

/* The service states running totals. Which buffer it was is not stored. */
static void write_buffer_loss(struct cut *cut, int64_t machine, const struct loss_fact *fact)
{
	static const struct {
		enum stat_id stat;
		uint32_t field;
	} totals[ARRAY_SIZE(cut->buffer_losses)] = {
		{ STAT_traced_buf_chunks_overwritten, 3 },
		{ STAT_traced_buf_chunks_discarded, 18 },
		{ STAT_traced_buf_trace_writer_packet_loss, 19 },
	};
	size_t cause = 0;
	while (cause < ARRAY_SIZE(totals) && !is_caused_by(fact, totals[cause].stat))
		cause++;
	if (cause == ARRAY_SIZE(totals))
		return;
	cut->buffer_losses[cause] = saturating_add(cut->buffer_losses[cause], fact->count);
	begin_packet(cut, machine, SEQUENCE_MAIN, fact->ts, 0);
	struct buffer *out =
		begin_packet(cut, machine, SEQUENCE_MAIN, fact->ts, PACKET_TRACE_STATS);
	size_t buffer = begin_message(out, 1);
	for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
		put_int(out, totals[i].field, cut->buffer_losses[i]);
	end_message(out, buffer);
}

void write_loss(struct cut *cut, const struct loss_fact *fact)
{
	int64_t machine = fact->machine == NULL_INT ? 0 : fact->machine;
	if (is_caused_by(fact, STAT_ftrace_cpu_has_data_loss))
		mention_cpu(cut, lane_id(FACT_FTRACE, (uint32_t)machine, (uint32_t)fact->cpu),
		            true);
	else if (is_caused_by(fact, STAT_previous_packet_dropped))
		write_gap(cut, machine, fact);
	else
		write_buffer_loss(cut, machine, fact);
}

void carry_losses(struct cut *cut)
{
	struct merge merge;
	uint32_t lane;
	open_facts(&merge, cut, KIND_BIT(FACT_LOSS), cut->since - LONGEST_CARRIED_NS, cut->edge);
	for (const struct loss_fact *fact; (fact = (const void *)merge_next(&merge, &lane));)
		if (saturating_add(fact->ts, fact->dur) >= cut->since)
			write_loss(cut, fact);
	merge_close(&merge);
}
