/* `export`: writes the binary cells of the daemon's answer to a file, as they are. */
#include "ctl/export.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ctl/destination.h"
#include "ctl/failure.h"
#include "ctl/output.h"

static const struct option_spec option_around = { "around", "TIME",
	                                          "The window with that time in its middle",
	                                          .param = "around", .kind = OPTION_TIME };
static const struct option_spec option_width = { "width", "DURATION",
	                                         "How long that window is (default: 1s)",
	                                         .param = "width" };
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

static int export_to(const struct arguments *arguments, const char *path, struct error *error)
{
	static const struct format bytes = { .name = "bytes", .row = write_cell };
	struct destination destination;
	int r = destination_open(&destination, path, error);
	if (r == 0 && isatty(destination.fd))
		r = error_set(error, FAILURE_USAGE,
		              "A trace is binary, and %s is a terminal. Name a file with -o, or "
		              "pipe it on",
		              destination.name);
	struct request request = { .format = &bytes, .format_state = &destination };
	if (r == 0)
		r = command_call(arguments, &request, error);
	if (r >= 0)
		r = destination_commit(&destination, error);
	destination_done(&destination);
	return r;
}

int export_window(const struct arguments *arguments, const char *session, int64_t since,
                  int64_t until, const char *path, struct error *error)
{
	char times[2][24];
	snprintf(times[0], sizeof(times[0]), "%" PRId64, MAX(since, 0));
	snprintf(times[1], sizeof(times[1]), "%" PRId64, MAX(until, 0));
	struct given_option options[] = {
		{ &option_socket, option_value(arguments, &option_socket) },
		{ &option_session, session },
		{ &option_since, times[0] },
		{ &option_until, times[1] },
	};
	struct arguments own = { .command = &export_command,
		                 .options = options,
		                 .n_options = ARRAY_SIZE(options) };
	return export_to(&own, path, error);
}

static int run_export(const struct arguments *arguments, struct error *error)
{
	const char *path = option_value(arguments, &option_output);
	if (!path)
		return error_set(
			error, FAILURE_USAGE,
			"Name the file to write with -o FILE, or standard output with -o -");
	return export_to(arguments, path, error);
}

const struct command export_command = {
	.name = "export",
	.synopsis = "-o FILE|-",
	.summary = "Write a window of a session as a Perfetto trace",
	.details = "The trace stands alone, with its names, clocks and descriptors, and opens in\n"
		   "Perfetto's UI. With --raw it is the session's own bytes instead, which needs\n"
		   "--keep-raw. FILE is replaced only once the whole trace is written.",
	.examples = "# The second around a slow frame\n"
		    "gtracectl export --around 12.5s -o slow.pftrace\n"
		    "gtracectl export --last 10s -o - | gzip > recent.pftrace.gz\n"
		    "gtracectl export --raw -o game.pftrace",
	.options =
		OPTIONS(&option_output, WINDOW_OPTIONS, &option_around, &option_width, &option_raw),
	.run = run_export,
};
