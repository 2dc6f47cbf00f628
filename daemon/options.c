#include "daemon/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/log.h"
#include "pipeline/base/memory.h"
#include "pipeline/base/time.h"
#include "proto/control.h"

static const char usage[] =
	"Usage: gtraced [OPTION]...\n"
	"Stores Perfetto traces as they arrive, and answers gtracectl.\n"
	"\n"
	"  --store DIR                 where to keep them (default: ~/.local/state/gtrace/store)\n"
	"  --socket PATH               the control socket (default: $GTRACE_SOCKET, else\n"
	"                              $XDG_RUNTIME_DIR/gtrace/control.sock)\n"
	"  --commit-interval DURATION  how long new data may wait to be written, such as 500ms\n"
	"                              (default: 2s); a query never waits for it\n"
	"  -h, --help                  show this\n"
	"  --version                   show the version\n";

/* Returns 0 if it is not a duration from a millisecond to an hour. */
static int64_t parse_duration(const char *text)
{
	static const struct {
		const char *suffix;
		int64_t ns;
	} units[] = { { "ms", NS_PER_MS }, { "s", NS_PER_SECOND }, { "m", 60 * NS_PER_SECOND } };
	char *suffix;
	double number = strtod(text, &suffix);
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		double ns = number * (double)units[i].ns;
		if (strcmp(suffix, units[i].suffix) == 0 && ns >= NS_PER_MS &&
		    ns <= 3600.0 * NS_PER_SECOND)
			return (int64_t)ns;
	}
	return 0;
}

static void set_path(char **path, const char *value)
{
	free(*path);
	*path = xasprintf("%s", value);
}

static int fill_in_defaults(struct options *options)
{
	char *state = control_state_folder();
	if (!options->store && state)
		options->store = xasprintf("%s/store", state);
	free(state);
	if (!options->socket)
		options->socket = control_user_socket();
	if (options->store && options->socket && *options->store && *options->socket)
		return KEEP_RUNNING;
	log_error("--store and --socket need paths, and have no defaults while HOME is not set");
	return EXIT_USAGE;
}

int options_parse(struct options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "store", required_argument, NULL, 'd' },
		{ "socket", required_argument, NULL, 's' },
		{ "commit-interval", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};
	*options = (struct options){ .commit_interval_ns = 2 * NS_PER_SECOND };
	for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
		switch (option) {
		case 'd':
			set_path(&options->store, optarg);
			break;
		case 's':
			set_path(&options->socket, optarg);
			break;
		case 'c':
			options->commit_interval_ns = parse_duration(optarg);
			if (options->commit_interval_ns > 0)
				break;
			log_error("--commit-interval takes a duration from 1ms to 60m, such as 2s, "
			          "not '%s'",
			          optarg);
			return EXIT_USAGE;
		case 'h':
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		case 'v':
			puts("gtraced " GTRACE_VERSION);
			return EXIT_SUCCESS;
		default:
			fputs("Try 'gtraced --help'.\n", stderr);
			return EXIT_USAGE;
		}
	}
	if (optind == argc)
		return fill_in_defaults(options);
	log_error("unexpected argument '%s'; to store a trace, use `gtracectl ingest`",
	          argv[optind]);
	return EXIT_USAGE;
}

void options_done(struct options *options)
{
	free(options->store);
	free(options->socket);
}
