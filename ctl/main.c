/* gtracectl, the client of gtraced (docs/commands.md). */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/failure.h"
#include "ctl/help.h"
#include "ctl/output.h"
#include "ctl/reference/manual.h"
#include "ctl/reference/suggest.h"
#include "ctl/terminal.h"
#include "ctl/text.h"

#define EXIT_USAGE 2

/* If one were closed, the socket would take its number and be sent our output. Writing to the
 * stand-in still fails, since it is read-only. */
static void occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
			exit(EXIT_FAILURE);
}

static int run(const struct arguments *arguments, struct error *error)
{
	if (option_value(arguments, &option_help))
		help_print(arguments->command);
	else if (option_value(arguments, &option_version))
		text_append(output_buffer(), "gtracectl " GTRACE_VERSION "\n");
	else
		return command_run(arguments, error);
	return 0;
}

static int parse_and_run(int argc, char **argv, struct error *error)
{
	struct arguments arguments;
	int r = arguments_parse(&arguments, argc, argv, error);
	if (r == 0)
		r = run(&arguments, error);
	arguments_done(&arguments);
	return r;
}

int main(int argc, char **argv)
{
	occupy_standard_descriptors();
	signal(SIGPIPE, SIG_IGN);
	terminal_use_utf8();

	struct error error = { 0 };
	int r = 0;
	if (argc > 2 && strcmp(argv[1], "__complete") == 0)
		suggest(argv + 2, (size_t)argc - 2);
	else if (argc == 2 && strcmp(argv[1], "__manual") == 0)
		manual_print();
	else
		r = parse_and_run(argc, argv, &error);

	output_flush();
	if (r >= 0)
		return r;
	output_error(error.message);
	return r == FAILURE_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
