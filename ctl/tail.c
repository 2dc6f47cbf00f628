/* `tail`: prints rows as they come, for as long as the session lasts. */
#include "ctl/arguments.h"

int command_tail(const struct arguments *arguments, struct error *error)
{
	struct request request = { .is_stream = true };
	params_add_string(&request.params, "table", arguments->operands[0]);
	return command_call(arguments, &request, error);
}
