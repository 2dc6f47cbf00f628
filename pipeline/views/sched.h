/* What reports read of the scheduling view: its CPUs, and its tallies. An interval is tallied
 * whole, when it closes. */
#pragma once

#include "pipeline/views/tasks.h"

enum { TALLY_THREADS, TALLY_LATENCIES, TALLY_CPUS };

/* With more clusters than this, none has a type. */
#define MAX_TYPED_CLUSTERS 4

/* clang-format off */
#define CPU_COLUMNS(X) \
	X(INT, ucpu, .coding = DELTA) \
	X(INT, utid) /* its current thread */ \
	X(INT, row) /* its open sched row */ \
	X(INT, row_ts, .coding = PLAIN) \
	X(INT, khz) /* NULL until it is reported */ \
	X(INT, clocked_until, .coding = PLAIN) /* the next two cover the open row up to here */ \
	X(INT, clocked_ns, .coding = PLAIN) /* in which the frequency is known */ \
	X(REAL, khz_ns, .coding = PLAIN)
SHAPE_DECLARE(cpu, CPU_COLUMNS);

#define THREAD_TALLY_COLUMNS(X) \
	X(INT, utid, .coding = PLAIN) \
	X(INT, cpu_ns, .coding = PLAIN) X(INT, slices, .coding = PLAIN) /* on cluster 0 */ \
	X(INT, cpu_ns_1, .coding = PLAIN) X(INT, slices_1, .coding = PLAIN) \
	X(INT, cpu_ns_2, .coding = PLAIN) X(INT, slices_2, .coding = PLAIN) \
	X(INT, cpu_ns_3, .coding = PLAIN) X(INT, slices_3, .coding = PLAIN) \
	X(INT, running_ns, .coding = PLAIN) /* less all cpu_ns, which it mostly equals */ \
	X(INT, runnable_ns, .coding = PLAIN) /* without the latencies */ \
	X(INT, preempted_ns, .coding = PLAIN) \
	X(INT, blocked_ns, .coding = PLAIN) \
	X(INT, sleeping_ns, .coding = PLAIN) \
	X(INT, other_ns, .coding = PLAIN) \
	X(INT, io_wait_ns, .coding = PLAIN) \
	X(INT, wakeups, .coding = PLAIN)
SHAPE_DECLARE(thread_tally, THREAD_TALLY_COLUMNS);

/* Those of each thread_tally in turn, as many as its wakeups. */
#define LATENCY_TALLY_COLUMNS(X) X(INT, ns, .coding = PLAIN)
SHAPE_DECLARE(latency_tally, LATENCY_TALLY_COLUMNS);

#define CPU_TALLY_COLUMNS(X) \
	X(INT, ucpu, .coding = DELTA) \
	X(INT, cpu_ns, .coding = PLAIN) \
	X(INT, slices, .coding = PLAIN) \
	X(INT, idle_ns, .coding = PLAIN) \
	X(INT, unselected_ns, .coding = PLAIN) \
	X(INT, clocked_ns, .coding = PLAIN) \
	X(REAL, khz_ns, .coding = PLAIN)
SHAPE_DECLARE(cpu_tally, CPU_TALLY_COLUMNS);
/* clang-format on */

/* Narrows which sched rows count as a thread's or a CPU's time. */
struct sched_focus {
	bool (*selects)(void *context, int64_t utid, int64_t ucpu);
	void *context;
};

struct __attribute__((may_alias)) cpu_time {
	int64_t ns, slices;
};

static inline struct cpu_time *time_on_cluster(const struct thread_tally *tally, int64_t cluster)
{
	return (struct cpu_time *)((union cell *)tally + COLUMN_OF(thread_tally, cpu_ns)) +
	       MIN(cluster, MAX_TYPED_CLUSTERS - 1);
}

static inline int64_t *time_in_phase(const struct thread_tally *tally, int64_t phase)
{
	int64_t column = phase - (phase > PHASE_WOKEN); /* woken is runnable too */
	return &((union cell *)tally)[COLUMN_OF(thread_tally, running_ns) + column].integer;
}

/* Brings the open row's account of the frequency up to that time. */
static inline void cpu_clock_until(struct cpu *cpu, int64_t ts)
{
	if (cpu->khz != NULL_INT) {
		cpu->clocked_ns += ts - cpu->clocked_until;
		cpu->khz_ns += (double)cpu->khz * (double)(ts - cpu->clocked_until);
	}
	cpu->clocked_until = ts;
}
