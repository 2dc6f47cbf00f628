/* Finds what is wrong with a recording, from its stats, metadata and totals (docs/doctor.md). */
#pragma once

#include "sinks/store/scan.h"

enum severity { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_COUNT };

struct finding {
	enum severity severity;
	const char *name;
	int64_t count; /* NULL_INT where there is nothing to count */
	char *what;
	const char *remedy;
};

/* It starts zeroed. */
struct findings {
	struct finding *items;
	size_t count;
};

/* The reader must have begun. */
void doctor_examine(struct reader *reader, struct findings *findings);
void findings_done(struct findings *findings);
const char *severity_name(enum severity severity);

/* For the parts of the doctor. */

/* The format gives the finding's `what`. */
void findings_add(struct findings *findings, struct finding finding, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void examine_stats(struct reader *reader, struct findings *findings);
void examine_config(struct reader *reader, struct findings *findings);
