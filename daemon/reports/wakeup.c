#include "daemon/reports/wakeup.h"

#include <errno.h>
#include <inttypes.h>

#include "pipeline/views/sched.h"
#include "sinks/store/moment.h"
#include "sinks/store/scan.h"

#define MAX_CHAIN 1000

/* clang-format off */
#define LINK_ROW_COLUMNS(X) \
	X(INT, ts) X(INT, dur_ns) X(INT, cpu) X(INT, pid) X(TEXT, process) X(INT, tid) X(TEXT, thread) \
	X(INT, priority) X(TEXT, end_state) X(TEXT, reason) X(INT, wakeup_ts) X(INT, latency_ns) \
	X(INT, waker_tid) X(TEXT, waker_thread) X(INT, waker_cpu)
SHAPE(link_row, LINK_ROW_COLUMNS, 0);
/* clang-format on */

struct seen_cpu {
	int64_t ucpu;
};
MAP_SHAPE(seen_cpu, 1);

static bool is_asked_for(struct report *report, int64_t utid, int64_t ucpu)
{
	return number_set_has(&report->cpus, ucpu % CPUS_PER_MACHINE) &&
	       report_thread(report, utid)->is_selected;
}

/* The rows of that time are most likely to be in one segment with those that lead up to them. */
static int64_t start_of_segment_at(struct reader *reader, int64_t ts)
{
	struct page_range range = reader_segments(reader, VIEW_SCHED, 0, ts);
	return range.first < range.end ? reader_segment(reader, VIEW_SCHED, range.end - 1)->first_ts
	                               : ts;
}

static void keep_slice(struct report *report, const struct sched_row *row, struct sched_row *slice)
{
	*slice = *row;
	row_move_texts(&sched_row_shape, slice, &report->pool);
}

static bool load_slice(struct report *report, int64_t ts, int64_t ucpu, int64_t utid,
                       struct sched_row *slice)
{
	struct scan scan = { 0 };
	const struct sched_row *row;
	scan_start(&scan, report->reader,
	           (struct scan_request){ TABLE_SCHED, ts, ts, true, COLUMN_OF(sched_row, cpu),
	                                  ucpu });
	while ((row = scan_next(&scan)) && row->utid != utid)
		continue;
	if (row)
		keep_slice(report, row, slice);
	scan_stop(&scan);
	return row != NULL;
}

static bool find_recent_slice(struct report *report, int64_t ts, struct sched_row *slice)
{
	struct map seen = MAP_OF(seen_cpu);
	struct scan scan = { 0 };
	const struct sched_row *row;
	scan_start(&scan, report->reader,
	           (struct scan_request){ TABLE_SCHED, start_of_segment_at(report->reader, ts), ts,
	                                  true, NO_FILTER, 0 });
	while ((row = scan_next(&scan)) &&
	       (map_find(&seen, KEY(row->cpu)) || !is_asked_for(report, row->utid, row->cpu)))
		map_get(&seen, KEY(row->cpu));
	if (row)
		keep_slice(report, row, slice);
	scan_stop(&scan);
	map_done(&seen);
	return row != NULL;
}

static bool find_slice(struct report *report, int64_t ts, struct sched_row *slice)
{
	if (ts > reader_bounds(report->reader).end_ts)
		return false;
	if (find_recent_slice(report, ts, slice))
		return true;
	struct moment moment;
	struct fold *fold = moment_open(&moment, report->reader, VIEW_SCHED, saturating_add(ts, 1));
	const struct cpu *cpu;
	bool found = false;
	MAP_FOREACH(cpu, fold_map(fold, LEDGER_CPUS))
		found = found ||
		        (cpu->row != NO_ROW && is_asked_for(report, cpu->utid, cpu->ucpu) &&
		         load_slice(report, cpu->row_ts, cpu->ucpu, cpu->utid, slice));
	moment_close(&moment);
	return found;
}

/* Among the thread's rows that start in [from, to]. Sets *is_older if none starts before the slice.
 */
static bool find_wait_in(struct report *report, const struct sched_row *slice, int64_t from,
                         int64_t to, struct thread_state_row *wait, bool *is_older)
{
	struct scan scan = { 0 };
	bool found = false;
	*is_older = true;
	scan_start(&scan, report->reader,
	           (struct scan_request){ TABLE_THREAD_STATE, from, to, true,
	                                  COLUMN_OF(thread_state_row, utid), slice->utid });
	for (const struct thread_state_row *row; *is_older && (row = scan_next(&scan));) {
		*is_older = row->ts == slice->ts;
		if (is_wait_before(row, slice->ts)) {
			*wait = *row;
			found = true;
		}
	}
	scan_stop(&scan);
	return found;
}

static bool find_wait(struct report *report, const struct sched_row *slice,
                      struct thread_state_row *wait)
{
	bool is_older;
	bool found = find_wait_in(report, slice, start_of_segment_at(report->reader, slice->ts),
	                          slice->ts, wait, &is_older);
	if (!is_older || report_thread(report, slice->utid)->is_idle)
		return found;
	struct moment moment;
	struct fold *fold = moment_open(&moment, report->reader, VIEW_SCHED, slice->ts);
	const struct thread *thread = map_find(fold_map(fold, LEDGER_THREADS), KEY(slice->utid));
	if (thread && thread->row != NO_ROW)
		found |= find_wait_in(report, slice, thread->row_ts, thread->row_ts, wait,
		                      &is_older);
	moment_close(&moment);
	return found;
}

/* Adds the slice's row. If the chain is to go on and a thread woke it, makes `slice` that thread's,
 * and returns true. */
static bool add_link(struct report *report, struct sched_row *slice, bool may_go_on)
{
	const struct report_thread *thread = report_thread(report, slice->utid);
	struct link_row row = { slice->ts,
		                slice->dur < 0 ? NULL_INT : slice->dur,
		                slice->cpu % CPUS_PER_MACHINE,
		                thread->process->pid,
		                thread->process->name,
		                thread->tid,
		                thread->name,
		                slice->priority,
		                slice->end_state,
		                NULL,
		                NULL_INT,
		                NULL_INT,
		                NULL_INT,
		                NULL,
		                NULL_INT };
	struct thread_state_row wait = { .waker_utid = NULL_INT };
	bool has_wait = find_wait(report, slice, &wait);
	const struct report_thread *waker = report_thread(report, wait.waker_utid);
	enum wake_reason reason = wake_reason_of(has_wait ? &wait : NULL, waker->is_idle);
	row.reason = wake_reason_name(reason);
	if (wait.waker_utid != NULL_INT) {
		row.wakeup_ts = wait.ts;
		row.latency_ns = wait.dur;
	}
	struct scan scan = { 0 };
	const struct thread_state_row *running = NULL;
	if (reason == WAKE_THREAD) {
		row.waker_tid = waker->tid;
		row.waker_thread = waker->name;
		scan_start_at_id(&scan, report->reader, TABLE_THREAD_STATE, wait.waker_id);
		running = scan_next(&scan);
		row.waker_cpu = running ? running->cpu % CPUS_PER_MACHINE : NULL_INT;
	}
	bool goes_on = report_row(report, &row) && running && may_go_on &&
	               load_slice(report, running->ts, running->cpu, running->utid, slice);
	scan_stop(&scan);
	return goes_on;
}

void report_wakeup_chain(struct report *report)
{
	int64_t ts = report_time(report, "at", 0);
	int64_t steps = report_count(report, "chain", 0);
	report_refuse(report, "by since until last skip mark", "with --at");
	if (report->tids.count + report->cpus.count == 0)
		error_set(report->error, -EINVAL, "--at needs --tid or --cpu");
	if (steps > MAX_CHAIN)
		error_set(report->error, -EINVAL, "--chain goes at most %d steps back", MAX_CHAIN);
	if (report_has_failed(report))
		return;
	report_table(report, &link_row_shape,
	             "ts dur_ns cpu pid process tid thread priority end_state reason wakeup_ts "
	             "latency_ns waker_tid waker_thread waker_cpu",
	             AS_ADDED);

	struct sched_row slice;
	bool found = find_slice(report, ts, &slice);
	if (!found && report_has_scheduling(report))
		report_note(report, "no such slice was running at %" PRId64, ts);
	/* Each link is judged by the losses from its own start up to the time asked about. */
	report->window.limit = saturating_add(ts, 1);
	for (; found; steps--) {
		report->window.since = slice.ts;
		if (!report->is_lossy)
			report_mind_losses(report, SOURCE_FTRACE);
		found = add_link(report, &slice, steps > 0);
	}
}
