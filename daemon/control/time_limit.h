/* How long a query may work. Time that it spends waiting for its client does not count. */
#pragma once

#include "daemon/control/answer.h"
#include "daemon/control/measure.h"

struct time_limit {
	int64_t ns;      /* 0 for none */
	bool is_invalid; /* the request's `timeout` is no duration */
	int64_t started_at, waited_before;
	char explanation[128];
};

/* Whether the method only works out an answer from one session. */
bool is_query(const msgpack_object *method);

/* Only queries have one: what moves data, or streams it, takes as long as it takes. */
struct time_limit time_limit_of(const struct message *request);

void time_limit_start(struct time_limit *limit, struct answer *answer);
/* From any thread. If the time is over, the request should be cancelled, and its answer will say
 * why.
 */
bool time_limit_check(struct time_limit *limit, struct answer *answer);
