/* One call of a method of the daemon, from sending it to its response. */
#pragma once

#include "ctl/connection.h"
#include "ctl/format.h"
#include "ctl/params.h"

struct request {
	const char *method;
	struct params params;
	const int *file; /* a descriptor to hand over, or NULL */
	const struct format *format;
	void *format_state;
	bool is_stream; /* the answer has no end in sight, so nothing may wait for one */
	bool is_report; /* a table may leave columns out to fit the terminal */
};

/* Gives the answer's tables to the format as they arrive. Frees the params. */
int request_run(struct request *request, struct connection *connection, struct error *error);
