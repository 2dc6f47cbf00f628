/* gtrace-sim: writes the Perfetto trace of a simulated phone. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/sim/delivery.h"
#include "tests/sim/tasks.h"

enum {
	EXIT_USAGE = 2,
	MAX_THREADS = 500000
};

static const char help[] =
	"Usage: gtrace-sim [OPTION]...\n"
	"Writes the Perfetto trace of a simulated phone.\n"
	"\n"
	"What happens:\n"
	"  --seed N         default 1\n"
	"  --duration TIME  in ms, s, m or h; default 2s\n"
	"  --size SIZE      stop at about this many bytes before compression; K, M and G\n"
	"                   are powers of 1000\n"
	"  --profile NAME   compact or plain (scheduling), gpu (no scheduling), or\n"
	"                   mixed (compact and gpu; the default)\n"
	"  --cpus N         default 8\n"
	"  --threads N      alive at once, at most; default 600\n"
	"\n"
	"How it is delivered, which changes no event:\n"
	"  --order NAME     stream (a live read; the default), buffers (one after another),\n"
	"                   bycpu (each CPU and sequence whole) or shuffle. All but stream\n"
	"                   keep the recording in $TMPDIR until it ends\n"
	"  --order-seed N   varies stream and shuffle; default 1\n"
	"  --compress NAME  none (the default), deflate or zstd packets\n"
	"  --realtime       stream at the speed of the device\n"
	"  -o FILE          default standard output\n";

struct options {
	struct phone_options phone;
	struct delivery_options delivery;
	enum compression compression;
	const char *path;
};

struct unit {
	const char *suffix;
	double scale;
};

/* Each list ends with NULL, and names are in the order of their enum. */
static const char *const profiles[] = { "compact", "plain", "gpu", "mixed", NULL };
static const char *const orders[] = { "stream", "buffers", "bycpu", "shuffle", NULL };
static const char *const compressions[] = { "none", "deflate", "zstd", NULL };
static const struct unit time_units[] = {
	{ "ms", 1e6 }, { "s", 1e9 }, { "m", 60e9 }, { "h", 3600e9 }, { 0 }
};
static const struct unit size_units[] = {
	{ "", 1 }, { "K", 1e3 }, { "M", 1e6 }, { "G", 1e9 }, { 0 }
};

static int parse_name(const char *option, const char *text, const char *const *names)
{
	for (int i = 0; names[i]; i++)
		if (strcmp(text, names[i]) == 0)
			return i;
	errx(EXIT_USAGE, "--%s cannot be '%s'; see --help", option, text);
}

static uint64_t parse_number(const char *option, const char *text, uint64_t min, uint64_t max)
{
	char *end;
	errno = 0;
	uint64_t value = strtoull(text, &end, 10);
	if (errno || end == text || *end || *text == '-' || value < min || value > max)
		errx(EXIT_USAGE, "--%s takes a number from %" PRIu64 " to %" PRIu64, option, min,
		     max);
	return value;
}

static int64_t parse_quantity(const char *option, const char *text, const struct unit *units)
{
	char *end;
	double value = strtod(text, &end);
	for (const struct unit *unit = units; unit->suffix; unit++)
		if (strcmp(end, unit->suffix) == 0 && value * unit->scale >= 1 &&
		    value * unit->scale < 1e18)
			return llround(value * unit->scale);
	errx(EXIT_USAGE, "--%s cannot be '%s'; see --help", option, text);
}

static void apply_option(struct options *options, int key, const char *name, const char *value)
{
	switch (key) {
	case 's':
		options->phone.seed = parse_number(name, value, 0, UINT64_MAX);
		break;
	case 'd':
		options->delivery.duration = parse_quantity(name, value, time_units);
		break;
	case 'b':
		options->delivery.size = parse_quantity(name, value, size_units);
		break;
	case 'p':
		options->phone.profile = parse_name(name, value, profiles);
		break;
	case 'c':
		options->phone.cpu_count = (uint32_t)parse_number(name, value, 1, MAX_CPUS);
		break;
	case 't':
		options->phone.thread_count =
			(uint32_t)parse_number(name, value, MIN_THREADS, MAX_THREADS);
		break;
	case 'O':
		options->delivery.order = parse_name(name, value, orders);
		break;
	case 'S':
		options->delivery.order_seed = parse_number(name, value, 0, UINT64_MAX);
		break;
	case 'z':
		options->compression = parse_name(name, value, compressions);
		break;
	case 'r':
		options->delivery.realtime = true;
		break;
	case 'o':
		options->path = value;
		break;
	case 'h':
		(void)fputs(help, stdout);
		exit(EXIT_SUCCESS);
	default:
		errx(EXIT_USAGE, "see --help");
	}
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "duration", required_argument, NULL, 'd' },
		{ "size", required_argument, NULL, 'b' },
		{ "profile", required_argument, NULL, 'p' },
		{ "cpus", required_argument, NULL, 'c' },
		{ "threads", required_argument, NULL, 't' },
		{ "order", required_argument, NULL, 'O' },
		{ "order-seed", required_argument, NULL, 'S' },
		{ "compress", required_argument, NULL, 'z' },
		{ "realtime", no_argument, NULL, 'r' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct options options = {
		.phone = { .seed = 1,
		           .profile = PROFILE_MIXED,
		           .cpu_count = 8,
		           .thread_count = 600 },
		.delivery = { .order_seed = 1, .size = UINT64_MAX },
	};
	for (int key, index = 0; (key = getopt_long(argc, argv, "o:h", known, &index)) != -1;)
		apply_option(&options, key, known[index].name, optarg);

	if (optind < argc)
		errx(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
	if (options.delivery.realtime && options.delivery.order != ORDER_STREAM)
		errx(EXIT_USAGE, "--realtime needs --order stream");
	if (!options.path && isatty(STDOUT_FILENO))
		errx(EXIT_USAGE, "a trace is binary: give -o FILE or a pipe");
	if (!options.delivery.duration)
		options.delivery.duration =
			options.delivery.size == UINT64_MAX ? 2 * SECOND : NEVER;
	return options;
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	struct output output = { .fd = STDOUT_FILENO, .compression = options.compression };
	if (options.path)
		output.fd = open(options.path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (output.fd < 0)
		die("cannot create %s: %s", options.path, strerror(errno));

	struct phone *phone = phone_new(&options.phone);
	deliver_trace(phone, &output, &options.delivery);
	phone_free(phone);
	output_done(&output);
	if (close(output.fd) < 0)
		die("cannot write the trace: %s", strerror(errno));
	return EXIT_SUCCESS;
}
