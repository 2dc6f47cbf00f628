/* `export`: writes the binary cells of the daemon's answer to a file, as they are. */
#include <stdlib.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/destination.h"
#include "ctl/failure.h"
#include "ctl/output.h"

static const struct option_spec option_raw = { "raw",
	                                       .help = "Write the bytes that --keep-raw kept",
	                                       .param = "raw" };

/* A failure ends the process, as in output_flush(), and so cancels the request. */
static void write_cell(struct table *table, const msgpack_object *cells)
{
	struct destination *destination = table->state;
	int r = cells->type == MSGPACK_OBJECT_BIN
	                ? destination_write(destination, cells->via.bin.ptr, cells->via.bin.size)
	                : -EPROTO;
	if (r == 0)
		return;
	struct error error = { 0 };
	destination_fail(destination, r, &error);
	if (r != -EPIPE)
		output_error(error.message);
	destination_done(destination);
	exit(r == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int export_to(const struct arguments *arguments, struct destination *destination,
                     struct error *error)
{
	static const struct format bytes = { .name = "bytes", .row = write_cell };
	if (isatty(destination->fd))
		return error_set(error, FAILURE_USAGE,
		                 "A trace is binary, and %s is a terminal. Name a file with -o, or "
		                 "pipe it on",
		                 destination->name);
	struct request request = { .format = &bytes, .format_state = destination };
	int r = command_call(arguments, &request, error);
	return r < 0 ? r : destination_commit(destination, error);
}

static int run_export(const struct arguments *arguments, struct error *error)
{
	if (!option_value(arguments, &option_raw))
		return error_set(error, FAILURE_USAGE,
		                 "'export' needs --raw: it gives back the bytes of a session that "
		                 "was stored with --keep-raw");
	if (!option_value(arguments, &option_output))
		return error_set(
			error, FAILURE_USAGE,
			"Name the file to write with -o FILE, or standard output with -o -");
	struct destination destination;
	int r = destination_open(&destination, option_value(arguments, &option_output), error);
	if (r == 0)
		r = export_to(arguments, &destination, error);
	destination_done(&destination);
	return r;
}

const struct command export_command = {
	.name = "export",
	.synopsis = "--raw -o FILE|-",
	.summary = "Write a session's trace back out",
	.details = "The session must have been stored with --keep-raw. FILE is replaced only\n"
		   "once the whole trace is written.",
	.examples = "gtracectl export --raw -o game.pftrace",
	.options = OPTIONS(&option_raw, &option_output),
	.run = run_export,
};
