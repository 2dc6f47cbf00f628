/* The scheduling view's cache, and how a sweep adds up its tallies there. */
#pragma once

#include "pipeline/views/sched.h"

struct cached_cpu {
	struct cpu *saved;
	struct thread *current; /* NULL until its first switch */
	int64_t cluster;
	struct cpu_tally tally;
};

struct wakeup {
	int64_t tally, latency;
};

struct end_state {
	int64_t key;
	const struct text *text; /* NULL if invalid */
	enum thread_phase phase;
};

struct sched {
	struct tasks tasks;
	struct cached_cpu *cpus[MAX_MACHINES];
	struct end_state end_states[64];
	struct buffer wakeups; /* this segment's */
};

void start_tally(struct buffer *tallies, struct thread *thread);
/* Call it before the segment's dead threads go. */
void end_sched_tallies(struct fold *fold);

ALWAYS_INLINE struct thread_tally *tally_of(struct fold *fold, struct thread *thread)
{
	if (unlikely(!thread->tally))
		start_tally(&fold->tallies[TALLY_THREADS], thread);
	return (struct thread_tally *)fold->tallies[TALLY_THREADS].data + thread->tally - 1;
}

ALWAYS_INLINE void tally_state(struct fold *fold, struct thread *thread, int64_t dur)
{
	struct thread_tally *tally = tally_of(fold, thread);
	if (thread->phase == PHASE_WOKEN) {
		struct buffer *wakeups = &((struct sched *)fold->cache)->wakeups;
		*(struct wakeup *)buffer_add(wakeups, sizeof(struct wakeup)) =
			(struct wakeup){ thread->tally - 1, dur };
		tally->wakeups++;
		return;
	}
	*time_in_phase(tally, thread->phase) += dur;
	int64_t blocked_ns = thread->phase == PHASE_BLOCKED ? dur : 0;
	thread->blocked_ns |= blocked_ns;
	tally->io_wait_ns += blocked_ns * thread->io_wait;
}

ALWAYS_INLINE void tally_slice(struct fold *fold, struct cached_cpu *cpu, int64_t ts)
{
	struct cpu *saved = cpu->saved;
	const struct sched_focus *focus = fold->focus;
	int64_t dur = ts - saved->row_ts;
	if (cpu->current->is_idle) {
		cpu->tally.idle_ns += dur;
	} else if (unlikely(focus) && !focus->selects(focus->context, saved->utid, saved->ucpu)) {
		cpu->tally.unselected_ns += dur;
	} else {
		struct thread_tally *tally = tally_of(fold, cpu->current);
		struct cpu_time *time = time_on_cluster(tally, cpu->cluster);
		time->ns += dur;
		time->slices++;
		tally->running_ns -= dur;
		cpu_clock_until(saved, ts);
		cpu->tally.cpu_ns += dur;
		cpu->tally.slices++;
		cpu->tally.clocked_ns += saved->clocked_ns;
		cpu->tally.khz_ns += saved->khz_ns;
	}
}
