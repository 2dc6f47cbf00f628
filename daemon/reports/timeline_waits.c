#include "daemon/reports/timeline_waits.h"

#include "pipeline/views/sched.h"

struct waiter {
	int64_t utid;
	int64_t first_ts; /* of its rows in the window */
	int64_t running_id, running_cpu;
	/* The newer of these may have begun in the very nanosecond that the older ended. */
	struct ended_wait {
		int64_t end;
		struct wait wait;
	} older, newer;
};
MAP_SHAPE(waiter, 1);

void waits_start(struct waits *waits, struct report *report)
{
	*waits = (struct waits){ report, .threads = MAP_OF(waiter), .moment_ts = -1 };
	scan_start(&waits->scan, report->reader,
	           (struct scan_request){ TABLE_THREAD_STATE, report->window.since,
	                                  report->window.limit - 1, .filter_column = NO_FILTER });
	waits->next = scan_next(&waits->scan);
}

static int64_t cpu_of_waker(struct waits *waits, const struct thread_state_row *row)
{
	const struct waiter *waker = map_find(&waits->threads, KEY(row->waker_utid));
	if (waker && waker->running_id == row->waker_id)
		return waker->running_cpu;
	struct scan scan = { 0 };
	scan_start_at_id(&scan, waits->report->reader, TABLE_THREAD_STATE, row->waker_id);
	const struct thread_state_row *running = scan_next(&scan);
	int64_t cpu = running ? running->cpu % CPUS_PER_MACHINE : NULL_INT;
	scan_stop(&scan);
	return cpu;
}

static struct wait wait_of(struct waits *waits, const struct thread_state_row *row)
{
	bool is_idle = report_thread(waits->report, row->waker_utid)->is_idle;
	struct wait wait = { wake_reason_of(row, is_idle), row->dur, NULL_INT, NULL_INT };
	if (wait.reason == WAKE_THREAD) {
		wait.waker_utid = row->waker_utid;
		wait.waker_cpu = cpu_of_waker(waits, row);
	}
	return wait;
}

static void take_state(struct waits *waits, const struct thread_state_row *row)
{
	struct waiter *waiter = map_find(&waits->threads, KEY(row->utid));
	if (!waiter)
		waiter = map_put(&waits->threads,
		                 &(struct waiter){ row->utid, row->ts, NULL_INT, .older.end = -1,
		                                   .newer.end = -1 });
	int64_t end = row->ts + row->dur;
	if (row->cpu != NULL_INT) {
		waiter->running_id = row->id;
		waiter->running_cpu = row->cpu % CPUS_PER_MACHINE;
	} else if (end != waiter->newer.end && is_wait_before(row, end)) {
		waiter->older = waiter->newer;
		waiter->newer = (struct ended_wait){ end, wait_of(waits, row) };
	}
}

static bool find_wait_at(struct waits *waits, const struct sched_row *slice, int64_t ts,
                         struct wait *wait)
{
	struct scan scan = { 0 };
	const struct thread_state_row *row;
	scan_start(&scan, waits->report->reader,
	           (struct scan_request){ TABLE_THREAD_STATE, ts, ts,
	                                  .filter_column = COLUMN_OF(thread_state_row, utid),
	                                  .filter_value = slice->utid });
	while ((row = scan_next(&scan)) && !is_wait_before(row, slice->ts))
		continue;
	if (row)
		*wait = wait_of(waits, row);
	scan_stop(&scan);
	return row != NULL;
}

static void close_moment(struct waits *waits)
{
	if (waits->moment_ts >= 0)
		moment_close(&waits->moment);
}

static bool find_wait_from_before_window(struct waits *waits, const struct sched_row *slice,
                                         struct wait *wait)
{
	int64_t ts = MIN(slice->ts, waits->report->window.since);
	if (waits->moment_ts != ts) {
		close_moment(waits);
		moment_open(&waits->moment, waits->report->reader, VIEW_SCHED, ts);
		waits->moment_ts = ts;
	}
	const struct thread *thread =
		map_find(fold_map(moment_fold(&waits->moment), LEDGER_THREADS), KEY(slice->utid));
	return (thread && thread->row != NO_ROW &&
	        find_wait_at(waits, slice, thread->row_ts, wait)) ||
	       find_wait_at(waits, slice, slice->ts, wait);
}

struct wait waits_before(struct waits *waits, const struct sched_row *slice)
{
	for (; waits->next && waits->next->ts <= slice->ts; waits->next = scan_next(&waits->scan))
		take_state(waits, waits->next);
	const struct waiter *waiter = map_find(&waits->threads, KEY(slice->utid));
	struct wait wait;
	if (!waiter || waiter->first_ts >= slice->ts)
		return find_wait_from_before_window(waits, slice, &wait) ? wait : UNKNOWN_WAIT;
	return waiter->older.end == slice->ts   ? waiter->older.wait
	       : waiter->newer.end == slice->ts ? waiter->newer.wait
	                                        : UNKNOWN_WAIT;
}

void waits_done(struct waits *waits)
{
	close_moment(waits);
	scan_stop(&waits->scan);
	map_done(&waits->threads);
}
