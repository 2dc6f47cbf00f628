/* Metrics: the reports' numbers, under names and subjects that survive a rerun (docs/gates.md). */
#pragma once

#include "daemon/reports/report.h"

struct metric {
	const char *name;
	const struct text *subject; /* or NULL */
	bool is_real;
	union cell value;        /* its integer may be NULL */
	const struct text *unit; /* or NULL */
	bool is_lossy;
};

struct metrics_request {
	struct reader *reader;
	struct window window;
	const char *globs; /* of the metrics wanted, separated by commas; NULL for all */
	/* The metric lasts as long as the call. */
	void (*visit)(void *context, const struct metric *metric);
	void (*note)(void *context, const char *text); /* optional */
	void *context;
};

/* Fails as wrong usage unless each glob matches some metric's name. */
int metrics_check_globs(const char *globs, struct error *error);
int metrics_compute(const struct metrics_request *request, struct error *error);
