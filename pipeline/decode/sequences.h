/* Finding a packet's machine and sequence, and bounding the memory that sequences hold. */
#pragma once

#include "pipeline/decode/trace.h"

/* Sequences never announce their end, so past these the longest silent ones are forgotten. */
#define MAX_SEQUENCES 32768
#define MAX_SEQUENCES_SIZE (48 * MIB)
#define MAX_NAMES_SIZE (16 * MIB)

/* What trace->sequences holds. */
struct sequence_entry {
	int64_t machine, id;
	struct sequence *sequence;
};

void trace_init_sequences(struct trace *trace);

/* NULL if the trace has too many machines. */
struct machine *trace_machine(struct trace *trace, const struct envelope *envelope);
struct sequence *trace_sequence(struct trace *trace, struct machine *machine, uint32_t id);

/* Calls `forget` on each sequence that has to go, then frees it. */
void trace_trim_sequences(struct trace *trace, void (*forget)(struct trace *, struct sequence *));
void trace_free_sequences(struct trace *trace);
