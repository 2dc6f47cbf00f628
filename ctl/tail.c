/* `tail`: prints rows as they come, for as long as the session lasts. */
#include "ctl/arguments.h"
#include "ctl/cancel.h"
#include "ctl/failure.h"

static const struct option_spec option_from_start = { "from-start",
	                                              .help = "Begin with the rows already stored",
	                                              .param = "from_start" };
static const struct option_spec option_patience = {
	"patience", "DURATION", "How long to wait for a quiet CPU (default: 1s)",
	.param = "patience"
};
static const struct option_spec option_max_lag = { "max-lag", "DURATION",
	                                           "Skip ahead when this far behind (default: 10s)",
	                                           .param = "max_lag" };

static int run_tail(const struct arguments *arguments, struct error *error)
{
	struct request request = { .is_stream = true };
	params_add_string(&request.params, "table", arguments->operands[0]);
	int r = command_call(arguments, &request, error);
	/* Ctrl-C is the normal way out. */
	return r == FAILURE_CANCELLED && cancel_requested() ? 0 : r;
}

const struct command tail_command = {
	.name = "tail",
	.synopsis = "TABLE",
	.summary = "Print a table's new rows as they arrive",
	.details = "Prints each row once, when it is closed, until Ctrl-C or the end of the\n"
		   "session. TABLE is one with times, such as sched, gpu_slice or counter.",
	.examples = "gtracectl tail gpu_slice --format jsonl",
	.options = OPTIONS(&option_from_start, &option_patience, &option_max_lag),
	.min_operands = 1,
	.max_operands = 1,
	.run = run_tail,
};
