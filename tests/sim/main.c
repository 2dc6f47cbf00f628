/* gtrace-sim: writes the Perfetto trace of a simulated phone, or serves it live. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/sim/adb.h"
#include "tests/sim/delivery.h"
#include "tests/sim/server.h"
#include "tests/sim/tasks.h"

enum { EXIT_USAGE = 2, MAX_THREADS = 500000 };

static const char help[] =
	"Usage: gtrace-sim [OPTION]...\n"
	"Writes the Perfetto trace of a simulated phone, or serves it live.\n"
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
	"  -o FILE          default standard output\n"
	"\n"
	"Serving, until killed. The consumer's config says what is recorded and for how\n"
	"long. Prints the address once it listens; ports are on loopback, and 0 is any.\n"
	"  --traced unix:PATH|tcp:PORT\n"
	"                   be the phone's traced\n"
	"  --adb-server PORT\n"
	"                   be an adb server\n"
	"  --device SERIAL[=unauthorized|offline]\n"
	"                   plug a phone into that server; may be repeated\n"
	"  -o FILE          a copy of what the first recording delivered; later ones go\n"
	"                   to FILE.2 and so on\n";

struct options {
	struct phone_options phone;
	struct delivery_options delivery;
	enum compression compression;
	const char *path;
	const char *traced_address, *adb_port;
	struct adb_devices devices;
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

static void add_device(struct adb_devices *devices, const char *option, const char *text)
{
	if (devices->count == MAX_DEVICES)
		errx(EXIT_USAGE, "--%s can be given %d times at most", option, MAX_DEVICES);
	struct adb_device *device = &devices->all[devices->count++];
	size_t length = strcspn(text, "=");
	if (!length || length >= sizeof(device->serial))
		errx(EXIT_USAGE, "--%s cannot be '%s'; see --help", option, text);
	memcpy(device->serial, text, length);
	if (text[length])
		device->state = parse_name(option, text + length + 1, device_state_names);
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
	case 'T':
		options->traced_address = value;
		break;
	case 'A':
		options->adb_port = value;
		break;
	case 'D':
		add_device(&options->devices, name, value);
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
		{ "traced", required_argument, NULL, 'T' },
		{ "adb-server", required_argument, NULL, 'A' },
		{ "device", required_argument, NULL, 'D' },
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
	if (options.traced_address && options.adb_port)
		errx(EXIT_USAGE, "give --traced or --adb-server, not both");
	if (options.devices.count && !options.adb_port)
		errx(EXIT_USAGE, "--device needs --adb-server");
	if (options.traced_address || options.adb_port)
		return options;
	if (options.delivery.realtime && options.delivery.order != ORDER_STREAM)
		errx(EXIT_USAGE, "--realtime needs --order stream");
	if (!options.path && isatty(STDOUT_FILENO))
		errx(EXIT_USAGE, "a trace is binary: give -o FILE or a pipe");
	if (!options.delivery.duration)
		options.delivery.duration =
			options.delivery.size == UINT64_MAX ? 2 * SECOND : NEVER;
	return options;
}

static int open_listener(const struct options *options)
{
	const char *address = options->traced_address;
	if (!address)
		return listen_on_loopback(
			(uint16_t)parse_number("adb-server", options->adb_port, 0, UINT16_MAX));
	if (strncmp(address, "unix:", 5) == 0 && address[5])
		return listen_on_path(address + 5);
	if (strncmp(address, "tcp:", 4) == 0)
		return listen_on_loopback(
			(uint16_t)parse_number("traced tcp:", address + 4, 0, UINT16_MAX));
	errx(EXIT_USAGE, "--traced cannot be '%s'; see --help", address);
}

static void serve_connection(int fd, const void *context)
{
	const struct options *options = context;
	struct traced_options traced = { options->phone, options->path };
	if (options->adb_port)
		adb_serve(fd, &options->devices, &traced);
	else
		traced_serve(fd, &traced);
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	if (options.traced_address || options.adb_port)
		serve_forever(open_listener(&options), serve_connection, &options);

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
