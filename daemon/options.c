#include "daemon/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/log.h"
#include "pipeline/base/memory.h"
#include "pipeline/base/quantity.h"
#include "pipeline/base/time.h"
#include "proto/control.h"

static const char usage[] =
	"Usage: gtraced [OPTION]...\n"
	"Stores Perfetto traces as they arrive, and answers gtracectl.\n"
	"\n"
	"The store:\n"
	"  --store DIR                 where it is (default: ~/.local/state/gtrace/store)\n"
	"  --max-size SIZE             delete the oldest data to stay under SIZE on disk,\n"
	"                              such as 20G (default: no limit)\n"
	"  --max-age DURATION          delete data that arrived longer ago, such as 7d\n"
	"                              (default: no limit)\n"
	"  --commit-interval DURATION  how long new data may wait to be written\n"
	"                              (default: 2s); a query never waits for it\n"
	"  --keep-raw                  keep every source's own bytes too, for export\n"
	"\n"
	"Sources, each of which may be repeated:\n"
	"  --listen ADDRESS            take raw traces on unix:PATH, tcp:HOST:PORT or a\n"
	"                              port of loopback, a session for each connection\n"
	"  --watch DIR                 ingest each file in DIR, as it appears or grows\n"
	"  --attach TARGET             stay attached to adb:[SERIAL], unix:PATH or\n"
	"                              tcp:HOST:PORT\n"
	"\n"
	"Fleets:\n"
	"  --clickhouse URL            ship sessions to this ClickHouse server\n"
	"  --clickhouse-credentials FILE\n"
	"                              read USER:PASSWORD for it from FILE\n"
	"  --rig NAME                  what ClickHouse calls this machine\n"
	"  --metrics ADDR              serve Prometheus metrics on tcp:HOST:PORT or a\n"
	"                              port of loopback\n"
	"\n"
	"Others:\n"
	"  --socket PATH               the control socket (default: $GTRACE_SOCKET, else\n"
	"                              $XDG_RUNTIME_DIR/gtrace/control.sock)\n"
	"  -h, --help                  show this\n"
	"  --version                   show the version\n"
	"\n"
	"Examples:\n"
	"  gtraced & gtracectl ingest game.pftrace\n"
	"  gtraced --attach adb: --max-size 20G --max-age 7d\n"
	"  gtraced --watch /srv/traces --listen 9001 --metrics 9464\n";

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
		{ "listen", required_argument, NULL, 'l' },
		{ "watch", required_argument, NULL, 'w' },
		{ "attach", required_argument, NULL, 'a' },
		{ "max-size", required_argument, NULL, 'S' },
		{ "max-age", required_argument, NULL, 'A' },
		{ "clickhouse", required_argument, NULL, 'C' },
		{ "clickhouse-credentials", required_argument, NULL, 'K' },
		{ "rig", required_argument, NULL, 'R' },
		{ "metrics", required_argument, NULL, 'M' },
		{ "keep-raw", no_argument, NULL, 'r' },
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
			if (options->commit_interval_ns > 0 &&
			    options->commit_interval_ns <= 3600 * NS_PER_SECOND)
				break;
			log_error("--commit-interval takes a duration from 1ms to 60m, such as 2s, "
			          "not '%s'",
			          optarg);
			return EXIT_USAGE;
		case 'l':
			*ARRAY_PUSH(options->addresses, options->n_addresses) = optarg;
			break;
		case 'w':
			*ARRAY_PUSH(options->folders, options->n_folders) = optarg;
			break;
		case 'a':
			*ARRAY_PUSH(options->targets, options->n_targets) = optarg;
			break;
		case 'S':
			if (parse_size(optarg, &options->max_size) && options->max_size > 0)
				break;
			log_error("--max-size takes a size such as 20G, not '%s'", optarg);
			return EXIT_USAGE;
		case 'A':
			options->max_age_ns = parse_duration(optarg);
			if (options->max_age_ns > 0)
				break;
			log_error("--max-age takes a duration such as 7d, not '%s'", optarg);
			return EXIT_USAGE;
		case 'C':
			options->clickhouse_url = optarg;
			break;
		case 'K':
			options->clickhouse_credentials = optarg;
			break;
		case 'R':
			options->rig = optarg;
			break;
		case 'M':
			options->metrics_address = optarg;
			break;
		case 'r':
			options->keeps_raw = true;
			break;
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
	free(options->addresses);
	free(options->folders);
	free(options->targets);
}
