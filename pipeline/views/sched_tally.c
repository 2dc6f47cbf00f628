#include "pipeline/views/sched_tally.h"

#include <stdlib.h>

SHAPE_DEFINE(thread_tally, THREAD_TALLY_COLUMNS, 1);
SHAPE_DEFINE(latency_tally, LATENCY_TALLY_COLUMNS, 0);
SHAPE_DEFINE(cpu_tally, CPU_TALLY_COLUMNS, 1);

void start_tally(struct buffer *tallies, struct thread *thread)
{
	buffer_append(tallies, &(struct thread_tally){ .utid = thread->utid },
	              sizeof(struct thread_tally));
	thread->tally = (int64_t)(tallies->size / sizeof(struct thread_tally));
}

static void tally_latencies(struct fold *fold, struct buffer *wakeups)
{
	const struct thread_tally *tallies = (const void *)fold->tallies[TALLY_THREADS].data;
	size_t n_tallies = fold->tallies[TALLY_THREADS].size / sizeof(*tallies);
	size_t count = wakeups->size / sizeof(struct wakeup);
	struct buffer *out = &fold->tallies[TALLY_LATENCIES];
	int64_t *free_place = (void *)buffer_reserve(out, count * sizeof(int64_t));
	int64_t **places = xcalloc(n_tallies, sizeof(*places));
	for (size_t i = 0; i < n_tallies; free_place += tallies[i++].wakeups)
		places[i] = free_place;
	for (size_t i = 0; i < count; i++) {
		const struct wakeup *wakeup = (const struct wakeup *)wakeups->data + i;
		*places[wakeup->tally]++ = wakeup->latency;
	}
	out->size = count * sizeof(int64_t);
	wakeups->size = 0;
	free(places);
}

static void tally_cpus(struct fold *fold, struct cached_cpu *cpus)
{
	for (struct cached_cpu *cpu = cpus; cpus && cpu < cpus + MAX_SOURCES; cpu++) {
		if (!cpu->saved)
			continue;
		cpu->tally.ucpu = cpu->saved->ucpu;
		buffer_append(&fold->tallies[TALLY_CPUS], &cpu->tally, sizeof(cpu->tally));
		cpu->tally = (struct cpu_tally){ 0 };
	}
}

/* A row that leaves its thread's state alone is the idle thread's, or a spurious wakeup. */
static void note_owners(struct fold *fold)
{
	const struct thread *thread;
	MAP_FOREACH(thread, fold_map(fold, LEDGER_THREADS))
		if (thread->row >= fold->first_rows[TABLE_THREAD_STATE] || thread->is_idle ||
		    !is_waiting(thread->phase))
			fold_note_owner(fold, thread->utid);
}

void end_sched_tallies(struct fold *fold)
{
	struct sched *sched = fold->cache;
	note_owners(fold);
	tally_latencies(fold, &sched->wakeups);
	for (size_t i = 0; i < MAX_MACHINES; i++)
		tally_cpus(fold, sched->cpus[i]);
}
