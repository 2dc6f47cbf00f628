/* Finding a packet's machine and sequence, and bounding the memory that sequences hold. */
#pragma once

#include "pipeline/decode/trace.h"

/* Sequences never announce their end, so past these the longest silent ones are forgotten. */
#define MAX_SEQUENCES 32768
#define MAX_SEQUENCES_SIZE (48 * MIB)
#define MAX_NAMES_SIZE (16 * MIB)

#define SEQUENCE_ENTRY_COLUMNS(X) X(INT, machine) X(INT, id) X(INT, address)
SHAPE_DECLARE(sequence_entry, SEQUENCE_ENTRY_COLUMNS);

static inline struct sequence *sequence_of(const struct sequence_entry *entry)
{
	struct sequence *sequence;
	memcpy(&sequence, &entry->address, sizeof(sequence));
	return sequence;
}

/* NULL if the trace has too many machines. */
struct machine *trace_machine(struct trace *trace, const struct envelope *envelope);
struct sequence *trace_sequence(struct trace *trace, struct machine *machine, uint32_t id);

/* Calls `forget` on each sequence that has to go, then frees it. */
void trace_trim_sequences(struct trace *trace, void (*forget)(struct trace *, struct sequence *));
void trace_free_sequences(struct trace *trace);
