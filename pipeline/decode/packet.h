/* What a stage can do with the packet that it is given. */
#pragma once

#include "pipeline/decode/trace.h"

/* Decodes into memory that lasts as long as the packet. Records the loss and returns NULL if the
 * bytes are malformed. */
void *packet_unpack(struct packet *packet, const ProtobufCMessageDescriptor *schema,
                    struct bytes bytes);

/* Counts the snapshot as invalid if it contradicts earlier ones. */
void packet_add_snapshot(struct packet *packet, const struct clock_reading *readings, size_t count);

/* Converts nanoseconds on one of the packet's clocks to trace time. Returns false if no snapshots
 * allow it yet. The first call fixes the trace's clock. */
bool packet_convert(struct packet *packet, uint32_t clock, int64_t *ns);
/* True if packet_convert() would change nothing. */
bool packet_clock_is_trace_clock(struct packet *packet, uint32_t clock);

/* SurfaceFlinger writes the largest time there is for a fence that never signalled. */
static inline bool is_real_time(int64_t ts)
{
	return ts < INT64_MAX - 10000000000;
}

/* A loss of this packet or of part of it, for the caller to refine and hand to output_loss(). */
struct loss_fact packet_describe_loss(const struct packet *packet);
void packet_loss(struct packet *packet, enum stat_id cause);

static inline void packet_count(struct packet *packet, enum stat_id stat)
{
	++*output_stat(packet->output, stat, NULL_INT);
}

/* The pid that a payload gives, else that of the packet's producer, else NULL. */
static inline int64_t packet_pid(const struct packet *packet, uint32_t stated)
{
	uint32_t pid = stated ? stated : packet->envelope->trusted_pid;
	return pid ? (int64_t)pid : NULL_INT;
}

/* The sequence's lane for that kind of fact. */
static inline struct lane *packet_lane(struct packet *packet, enum fact_kind kind)
{
	return output_lane(packet->output, kind, packet->machine->index, packet->sequence->id);
}

/* An interned entry for a fact at packet->ts, with pending parts if it is not defined yet. */
struct name *packet_interned(struct packet *packet, enum name_table table, uint64_t iid);
/* Likewise, from either of the sequence's sets of names, and without counting a miss. */
struct name *packet_use_name(struct packet *packet, struct names *names, enum name_table table,
                             uint64_t iid);
/* Returns how many times the name had been used already. */
int64_t packet_define_name(struct packet *packet, struct names *names, const struct name *name);

/* An empty buffer, which the next caller gets too. */
static inline struct buffer *packet_scratch(struct packet *packet)
{
	packet->trace->scratch.size = 0;
	return &packet->trace->scratch;
}

/* Interned strings make args far longer than their packet. Records the loss if there is no room for
 * more of them. */
static inline bool packet_has_room_for_args(struct packet *packet, const struct buffer *args)
{
	if (unlikely(args->size > MAX_PACKET_SIZE))
		packet_loss(packet, STAT_packet_too_large);
	return args->size <= MAX_PACKET_SIZE;
}

/* Make sure that the cpu and gpu tables have the row, and return it. A GPU past the limit has none.
 */
struct cpu_row *packet_mention_cpu(struct packet *packet, uint32_t cpu);
struct gpu_row *packet_edit_gpu(struct packet *packet, uint32_t gpu);

static inline void packet_mention_gpu(struct packet *packet, uint32_t gpu)
{
	if (packet->machine->known_gpu != gpu)
		packet_edit_gpu(packet, gpu);
}

static inline struct bytes field_bytes(ProtobufCBinaryData field)
{
	return bytes_of(field.data, field.len);
}

/* A message's optional field, as a cell. */
#define OPTIONAL_INT(message, field) ((message)->has_##field ? (int64_t)(message)->field : NULL_INT)
#define OPTIONAL_TEXT(pool, message, field) \
	((message)->has_##field ? pool_add(pool, field_bytes((message)->field)) : NULL)
