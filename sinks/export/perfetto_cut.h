/* What the parts of an export share. Each part is the inverse of some of pipeline/stages/, and has
 * up to three jobs: to carry the state at the window's start in, to write the window's facts, and
 * to finish at its end what later facts would. Field numbers are those of proto/. */
#pragma once

#include "pipeline/decode/envelope.h"
#include "pipeline/decode/names.h"
#include "pipeline/views/tasks.h"
#include "sinks/export/perfetto_wire.h"
#include "sinks/store/moment.h"
#include "sinks/store/scan.h"

/* How far outside the window a slice that straddles its edge is followed. */
#define CUT_MARGIN_NS INT64_C(1000000000)

enum cut_sequence {
	SEQUENCE_MAIN = 1,
	SEQUENCE_FTRACE,
	SEQUENCE_COUNTERS,
	SEQUENCE_VULKAN,
	FIRST_QUEUE_SEQUENCE = 16,
	FIRST_LOSS_SEQUENCE = MAX_SOURCES,
};

struct cut {
	struct reader *reader;
	int64_t since, limit;
	int64_t edge; /* the nanosecond before the window, at which its starting state is set */
	struct machine_row machines[MAX_MACHINES]; /* without their texts */
	uint32_t first_cpus[MAX_MACHINES];         /* lanes, for events that belong to no CPU */
	int64_t clock;                             /* the trace's */

	struct buffer out;
	/* Where the open packet and its payload start, or 0, and what continue_packet() knows it
	 * by.
	 */
	size_t packet, payload;
	int64_t packet_key;

	/* What the reader of the trace has been told. All of it is forgotten at once. */
	struct map told;
	size_t told_size;
	int64_t n_queues;

	struct bundle **bundles[MAX_MACHINES]; /* by CPU */
	struct map bindings;
	struct map counters;
	struct map contexts;
	struct map tracks;
	struct pool track_texts;
	uint64_t clocks_in_packet;
	int64_t buffer_losses[3];
};

/* Packets, and look-ups in the store (perfetto_cut.c). */

/* Ends the open packet, and starts one whose payload's fields go to the buffer returned. `ts` may
 * be NULL. Without a `field`, the fields are the packet's own. */
struct buffer *begin_packet(struct cut *cut, int64_t machine, int64_t sequence, int64_t ts,
                            uint32_t field);
/* Likewise, unless the open packet was started with the same arguments: then it returns true. */
bool continue_packet(struct cut *cut, int64_t machine, int64_t sequence, int64_t ts, uint32_t field,
                     int64_t variant);
void end_packet(struct cut *cut);

/* A number that the caller keeps under that key for as long as its reader remembers; 0 at first. */
int64_t *told(struct cut *cut, int64_t key);
void forget_told(struct cut *cut);
/* Starts an entry of interned data, to be ended with end_interned(). */
size_t begin_interned(struct cut *cut, int64_t machine, int64_t sequence, enum name_table table,
                      int64_t iid);
void end_interned(struct cut *cut, size_t entry);
/* These may end the open packet. */
int64_t intern_string(struct cut *cut, int64_t machine, int64_t sequence, enum name_table table,
                      struct bytes string);

/* Copies a row, or gives one of NULLs. Its texts last until the reader next loads a page. */
bool find_by_id(struct cut *cut, enum table_id table, int64_t id, void *row);
/* Likewise for a timed row that a ledger knows by its time and number, unless it has expired. */
bool find_by_number(struct cut *cut, enum table_id table, int64_t ts, int64_t number, void *row);
/* Likewise for the last row at that time with that value in a column. Open ones outlast retention.
 */
bool find_by_time(struct cut *cut, enum table_id table, int64_t ts, size_t column, int64_t value,
                  void *row);
/* How many rows the table has by the end of that segment. */
int64_t rows_through(struct cut *cut, enum table_id table, int64_t segment);
/* For the ledgers whose structs their views keep to themselves. */
int64_t *column_named(const struct shape *shape, const void *entry, const char *name);
/* NULL if the upid is. */
int64_t pid_of(struct cut *cut, int64_t upid);
/* Opens the facts of those kinds with from <= ts <= to. */
void open_facts(struct merge *merge, struct cut *cut, uint32_t kinds, int64_t from, int64_t to);

static inline const struct chunk *sheet_of(struct cut *cut, enum sheet sheet)
{
	return &reader_own_snapshot(cut->reader)->sheets[sheet];
}

/* When a slice that began at `ts`, before the window, starts in the trace. */
static inline int64_t carried_start(const struct cut *cut, int64_t ts)
{
	return cut->since - ts <= CUT_MARGIN_NS ? ts : cut->edge;
}

/* The device, the recording and their clocks (perfetto_device.c). */
void write_device(struct cut *cut);
void write_clock(struct cut *cut, const struct clock_fact *fact);

/* Ftrace (perfetto_ftrace.c). `cpu` is any lane of that CPU. */
void write_switch(struct cut *cut, uint32_t cpu, const struct switch_fact *fact);
void write_waking(struct cut *cut, uint32_t cpu, const struct waking_fact *fact);
void write_ftrace(struct cut *cut, uint32_t cpu, const struct ftrace_fact *fact);
void write_ftrace_level(struct cut *cut, uint32_t cpu, const struct counter_fact *fact);
/* Has the CPU's next bundle written even if it is empty. */
void mention_cpu(struct cut *cut, uint32_t cpu, bool has_lost_events);
void flush_bundles(struct cut *cut);
void free_bundles(struct cut *cut);

/* Threads and processes (perfetto_tasks.c), and their states (perfetto_sched.c). */
void write_identity(struct cut *cut, int64_t machine, const struct identity_fact *fact);
bool thread_is_alive(struct fold *sched, const struct thread *thread);
void carry_tasks(struct cut *cut, struct fold *sched);
void finish_tasks(struct cut *cut);
void carry_sched(struct cut *cut);

/* gpu_slice (perfetto_gpu.c). Call gpu_begin() whenever the reader has begun anew. */
void gpu_begin(struct cut *cut);
void carry_gpu_slices(struct cut *cut);
void write_gpu_slice(struct cut *cut, const struct gpu_slice_row *row);

/* Frames (perfetto_frames.c). */
void write_frame_fact(struct cut *cut, uint32_t lane, const void *fact);
void carry_frames(struct cut *cut);
void finish_frames(struct cut *cut);

/* Counters (perfetto_counters.c) and Vulkan memory (perfetto_vulkan.c). */
void describe_counters(struct cut *cut);
void write_level(struct cut *cut, int64_t machine, const struct counter_fact *fact);
void write_gpu_sample(struct cut *cut, int64_t machine, const struct gpu_sample_fact *fact);
void carry_counters(struct cut *cut);
void finish_counters(struct cut *cut);
void write_vulkan_event(struct cut *cut, int64_t machine, const struct vulkan_memory_fact *fact);
void carry_vulkan_memory(struct cut *cut, struct moment *counters);

/* Losses (perfetto_losses.c). */
void write_loss(struct cut *cut, const struct loss_fact *fact);
void carry_losses(struct cut *cut);
