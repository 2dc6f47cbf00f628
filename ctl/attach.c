/* `attach` and `detach` (docs/attach.md). */
#include "ctl/arguments.h"

int command_attach(const struct arguments *arguments, struct error *error)
{
	struct request request = { 0 };
	params_add_string(&request.params, "target", arguments->operands[0]);
	return command_call(arguments, &request, error);
}

int command_detach(const struct arguments *arguments, struct error *error)
{
	struct request request = { 0 };
	if (arguments->n_operands > 0)
		params_add_string(&request.params, "name", arguments->operands[0]);
	return command_call(arguments, &request, error);
}
