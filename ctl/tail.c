/* `tail`: prints rows as they come, for as long as the session lasts. */
#include "ctl/arguments.h"
#include "ctl/cancel.h"
#include "ctl/failure.h"

int command_tail(const struct arguments *arguments, struct error *error)
{
	struct request request = { .is_stream = true };
	params_add_string(&request.params, "table", arguments->operands[0]);
	int r = command_call(arguments, &request, error);
	/* Ctrl-C is the normal way out. */
	return r == FAILURE_CANCELLED && cancel_requested() ? 0 : r;
}
