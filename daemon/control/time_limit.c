#include "daemon/control/time_limit.h"

#include <stdio.h>

#include "daemon/control/methods.h"
#include "daemon/reports/report.h"
#include "pipeline/base/quantity.h"
#include "pipeline/base/time.h"

#define DEFAULT_LIMIT_NS (600 * NS_PER_SECOND)

bool is_query(const msgpack_object *method)
{
	return control_string_is(method, "sql") || control_string_is(method, "timeline") ||
	       control_string_is(method, "doctor") || report_type_find(param_bytes(method));
}

struct time_limit time_limit_of(const struct message *request)
{
	if (!is_query(request->method))
		return (struct time_limit){ 0 };
	struct time_limit limit = { .ns = DEFAULT_LIMIT_NS };
	const msgpack_object *timeout = control_find(request->params, "timeout");
	if (!timeout || timeout->type == MSGPACK_OBJECT_NIL)
		return limit;
	char text[32] = { 0 };
	if (timeout->type == MSGPACK_OBJECT_STR && timeout->via.str.size < sizeof(text))
		memcpy(text, timeout->via.str.ptr, timeout->via.str.size);
	limit.is_invalid = !parse_span(text, &limit.ns);
	return limit;
}

void time_limit_start(struct time_limit *limit, struct answer *answer)
{
	limit->started_at = monotonic_ns();
	limit->waited_before = answer->waited_ns;
	answer->cancelled_because = NULL;
}

bool time_limit_check(struct time_limit *limit, struct answer *answer)
{
	/* In this order, a wait that ends meanwhile counts twice rather than not at all. */
	int64_t now = monotonic_ns();
	int64_t waiting_since = answer->waiting_since;
	int64_t waited = answer->waited_ns - limit->waited_before;
	int64_t worked = (waiting_since ? waiting_since : now) - limit->started_at - waited;
	if (!limit->ns || !limit->started_at || worked < limit->ns)
		return false;
	snprintf(limit->explanation, sizeof(limit->explanation),
	         "the query ran past its limit of %g s; narrow it, or give a longer --timeout",
	         (double)limit->ns / NS_PER_SECOND);
	answer->cancelled_because = limit->explanation;
	return true;
}
