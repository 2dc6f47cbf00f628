/* `pin`: keeps retention away from a session. */
#include "ctl/arguments.h"
#include "ctl/failure.h"

static const struct option_spec option_off = { .name = "off",
	                                       .help = "Unpin it, so that it can expire again",
	                                       .param = "off" };

static int run_pin(const struct arguments *arguments, struct error *error)
{
	struct request request = { .method = "pin", .format = arguments->format };
	if (arguments->n_operands > 0 && option_value(arguments, &option_session))
		return error_set(error, FAILURE_USAGE, "Give a name or --session, not both");
	if (arguments->n_operands > 0)
		params_add_string(&request.params, "session", arguments->operands[0]);
	return command_call(arguments, &request, error);
}

const struct command pin_command = {
	.name = "pin",
	.synopsis = "[NAME]",
	.summary = "Protect a session from --max-size and --max-age",
	.details = "A pinned session still counts towards gtraced's --max-size. If pinned sessions "
		   "fill that, the sources pause until one is unpinned or removed.",
	.examples = "gtracectl pin baseline\n"
		    "# Let it expire again\n"
		    "gtracectl pin --off baseline",
	.options = OPTIONS(&option_off),
	.max_operands = 1,
	.run = run_pin,
};
