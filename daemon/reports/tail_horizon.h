/* The time up to which scheduling rows can be trusted: what every CPU has reported. An idle or
 * offline CPU reports nothing, so what the others reported counts too once it has stood a while. */
#pragma once

#include "sinks/store/reader.h"

#define HORIZON_MARKS 8

struct tail_horizon {
	int64_t patience_ns;
	int64_t ts;        /* it never moves back */
	int64_t latest_ts; /* of any CPU */
	size_t n_marks;
	struct horizon_mark {
		int64_t at, latest_ts;
	} marks[HORIZON_MARKS]; /* oldest first */
};

/* `reported_until` is the session's, from before the reader began. */
void tail_horizon_advance(struct tail_horizon *horizon, struct reader *reader,
                          int64_t reported_until);
