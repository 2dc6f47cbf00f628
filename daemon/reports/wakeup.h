/* Why a slice began to run when it did. */
#pragma once

#include "daemon/reports/report.h"

enum wake_reason { WAKE_UNKNOWN, WAKE_PREEMPTED, WAKE_IRQ, WAKE_IDLE, WAKE_THREAD };

/* Whether the row is the wait for a CPU of a slice of its thread that starts at `ts`. */
static inline bool is_wait_before(const struct thread_state_row *row, int64_t ts)
{
	return bytes_start_with(text_bytes(row->state), "R") &&
	       !bytes_equal(text_bytes(row->state), "Running") && row->dur >= 0 &&
	       row->ts + row->dur == ts;
}

/* From the first such row, or NULL. With WAKE_THREAD, its waker_id names the waker's own row. */
static inline enum wake_reason wake_reason_of(const struct thread_state_row *wait,
                                              bool waker_is_idle)
{
	if (!wait)
		return WAKE_UNKNOWN;
	if (wait->waker_utid == NULL_INT)
		return WAKE_PREEMPTED;
	if (wait->irq_context == 1)
		return WAKE_IRQ;
	return waker_is_idle ? WAKE_IDLE : wait->waker_id != NULL_INT ? WAKE_THREAD : WAKE_UNKNOWN;
}

static inline const struct text *wake_reason_name(enum wake_reason reason)
{
	static const struct text names[] = { TEXT_LITERAL("unknown"), TEXT_LITERAL("preempted"),
		                             TEXT_LITERAL("irq"), TEXT_LITERAL("idle"),
		                             TEXT_LITERAL("thread") };
	return &names[reason];
}

/* `sched --at`. */
void report_wakeup_chain(struct report *report);
