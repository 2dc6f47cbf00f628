#include "daemon/control/query.h"

void method_report(struct call *call, const struct report_type *type)
{
	struct query query;
	struct answer_sink sink = answer_sink_of(call->answer);
	if (query_begin(&query, call) == 0)
		report_run(type,
		           &(struct report_request){ .reader = query.reader,
		                                     .window = query.window,
		                                     .options = query.options,
		                                     .n_options = query.n_options,
		                                     .sink = &sink.sink },
		           &call->error);
	query_end(&query);
}
