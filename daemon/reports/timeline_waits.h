/* Says why each of a run of slices began, by reading thread_state alongside them. */
#pragma once

#include "daemon/reports/timeline.h"
#include "daemon/reports/wakeup.h"
#include "sinks/store/moment.h"

struct waits {
	struct report *report;
	struct scan scan;
	const struct thread_state_row *next;
	struct map threads;
	struct moment moment;
	int64_t moment_ts; /* -1 while it is not open */
};

struct wait {
	enum wake_reason reason;
	int64_t dur;                   /* NULL if the reason is unknown for lack of a row */
	int64_t waker_utid, waker_cpu; /* NULL unless a thread woke it */
};

#define UNKNOWN_WAIT ((struct wait){ WAKE_UNKNOWN, NULL_INT, NULL_INT, NULL_INT })

void waits_start(struct waits *waits, struct report *report);
/* Slices must come in time order. */
struct wait waits_before(struct waits *waits, const struct sched_row *slice);
void waits_done(struct waits *waits);
