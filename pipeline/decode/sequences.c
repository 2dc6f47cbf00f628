#include "pipeline/decode/sequences.h"

#include <stdlib.h>

MAP_SHAPE(sequence_entry, 2);

void trace_init_sequences(struct trace *trace)
{
	trace->sequences = MAP_OF(sequence_entry);
}

static struct machine *add_machine(struct trace *trace, uint32_t raw_id)
{
	struct machine *machine = xcalloc(1, sizeof(*machine));
	machine->index = (uint32_t)trace->n_machines;
	machine->raw_id = raw_id;
	machine->clocks.shared = &machine->shared_clocks;
	machine->known_gpu = -1;
	struct machine_row *row = map_get_nullable(output_edit_sheet(&trace->output, SHEET_MACHINE),
	                                           KEY(machine->index));
	row->raw_id = raw_id;
	row->ftrace_start = row->ftrace_whole = 0;
	row->kernel_version = KERNEL_VERSION(4, 4); /* Perfetto's guess, until the trace says */
	output_recheck(&trace->output, FACT_RECHECK_ALL, 0);
	return trace->machines[trace->n_machines++] = machine;
}

struct machine *trace_machine(struct trace *trace, const struct envelope *envelope)
{
	/* The first packet's machine stands in for the host. */
	if (trace->n_machines > 0 && envelope->machine_id == 0)
		return trace->machines[0];
	for (size_t i = 0; i < trace->n_machines; i++)
		if (trace->machines[i]->raw_id == envelope->machine_id)
			return trace->machines[i];
	return trace->n_machines < MAX_MACHINES ? add_machine(trace, envelope->machine_id) : NULL;
}

struct sequence *trace_sequence(struct trace *trace, struct machine *machine, uint32_t id)
{
	struct sequence **recent =
		&trace->recent_sequences[id % ARRAY_SIZE(trace->recent_sequences)];
	if (likely(*recent && (*recent)->id == id && (*recent)->machine == machine))
		return *recent;
	struct sequence_entry *entry = map_get(&trace->sequences, KEY(machine->index, id));
	if (!entry->sequence) {
		struct sequence *sequence = xcalloc(1, sizeof(*sequence));
		sequence->machine = machine;
		sequence->id = id;
		sequence->clocks.shared = &machine->shared_clocks;
		names_reset(&sequence->interned, ++trace->n_scopes);
		names_reset(&sequence->lasting, ++trace->n_scopes);
		entry->sequence = sequence;
	}
	return *recent = entry->sequence;
}

static size_t sequence_size(const struct sequence *sequence)
{
	return sizeof(*sequence) + names_size(&sequence->interned) +
	       names_size(&sequence->lasting) + sequence->clocks.own.size;
}

static void sequence_free(struct sequence *sequence)
{
	names_reset(&sequence->interned, 0);
	names_reset(&sequence->lasting, 0);
	clock_set_done(&sequence->clocks.own);
	buffer_done(&sequence->held);
	free(sequence);
}

static int compare_last_use(const void *left, const void *right)
{
	int64_t a = (*(struct sequence_entry *const *)left)->sequence->last_used;
	int64_t b = (*(struct sequence_entry *const *)right)->sequence->last_used;
	return (a > b) - (a < b);
}

void trace_trim_sequences(struct trace *trace, void (*forget)(struct trace *, struct sequence *))
{
	size_t size = 0;
	const struct sequence_entry *entry;
	MAP_FOREACH(entry, &trace->sequences)
		size += sequence_size(entry->sequence);
	size_t count = trace->sequences.count;
	if (count < MAX_SEQUENCES && size < MAX_SEQUENCES_SIZE)
		return;
	void **entries = map_sorted(&trace->sequences);
	qsort(entries, count, sizeof(*entries), compare_last_use);
	for (size_t i = 0; count - i > MAX_SEQUENCES / 2 || size > MAX_SEQUENCES_SIZE / 2; i++) {
		struct sequence *sequence = ((struct sequence_entry *)entries[i])->sequence;
		size -= sequence_size(sequence);
		forget(trace, sequence);
		map_remove(&trace->sequences, KEY(sequence->machine->index, sequence->id));
		sequence_free(sequence);
	}
	free(entries);
	memset(trace->recent_sequences, 0, sizeof(trace->recent_sequences));
}

void trace_free_sequences(struct trace *trace)
{
	const struct sequence_entry *entry;
	MAP_FOREACH(entry, &trace->sequences)
		sequence_free(entry->sequence);
	map_done(&trace->sequences);
	for (size_t i = 0; i < trace->n_machines; i++) {
		clock_set_done(&trace->machines[i]->shared_clocks);
		free(trace->machines[i]);
	}
}
