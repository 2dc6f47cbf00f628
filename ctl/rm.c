/* `rm`: deletes the sessions that are named, and never a default one. */
#include "ctl/arguments.h"
#include "ctl/cancel.h"
#include "ctl/failure.h"
#include "ctl/output.h"

/* Like rm(1), it goes on after a failure. The latest stays in `error`; earlier ones are printed. */
static bool remove_session(const struct arguments *arguments, struct connection *connection,
                           const char *name, struct error *error)
{
	struct error failure = { 0 };
	struct request request = { .method = "rm", .format = arguments->format };
	params_add_string(&request.params, "session", name);
	if (request_run(&request, connection, &failure) == 0 && cancel_requested())
		error_set(&failure, FAILURE_CANCELLED, "Cancelled after deleting '%s'", name);
	if (failure.code < 0) {
		if (error->code < 0)
			output_error(error->message);
		*error = failure;
	}
	return failure.code != FAILURE_DISCONNECTED && !cancel_requested();
}

static int run_rm(const struct arguments *arguments, struct error *error)
{
	const char *session = option_value(arguments, &option_session);
	if (!session && arguments->n_operands == 0)
		return error_set(error, FAILURE_USAGE,
		                 "Name the sessions to delete. 'gtracectl sessions' lists them");
	for (size_t i = 0; i < arguments->n_operands; i++)
		if (!*arguments->operands[i])
			return error_set(error, FAILURE_USAGE, "A session's name cannot be empty");

	struct connection connection;
	int r = connection_open(&connection, option_value(arguments, &option_socket), error);
	if (r < 0)
		return r;
	bool go_on = !session || remove_session(arguments, &connection, session, error);
	for (size_t i = 0; go_on && i < arguments->n_operands; i++)
		go_on = remove_session(arguments, &connection, arguments->operands[i], error);
	connection_close(&connection);
	return error->code;
}

const struct command rm_command = {
	.name = "rm",
	.synopsis = "NAME...",
	.summary = "Delete sessions",
	.examples = "gtracectl rm nightly nightly-2",
	.max_operands = SIZE_MAX,
	.run = run_rm,
};
