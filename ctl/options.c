#include "ctl/options.h"

#include "ctl/format.h"

const struct option_spec option_session = {
	"session", "NAME", "The session to use (default: the live one, else the newest)",
	.param = "session"
};
const struct option_spec option_format = { "format", "FORMAT",
	                                   .help = FORMAT_NAMES " (default: table)" };
const struct option_spec option_socket = { "socket", "PATH",
	                                   .help = "The daemon's control socket" };
const struct option_spec option_help = { "help", .help = "Show help", .letter = 'h' };
const struct option_spec option_version = { "version", .help = "Show the version" };
const struct option_spec *const *const common_options =
	OPTIONS(&option_session, &option_format, &option_socket, &option_help, &option_version);

const struct option_spec option_name = { "name", "NAME",
	                                 "Name the session (default: after its source)",
	                                 .param = "name" };
const struct option_spec option_label = { "label", "KEY=VALUE", "Add a label; may be repeated",
	                                  .param = "labels", .kind = OPTION_MAP };
const struct option_spec option_keep_raw = {
	"keep-raw", .help = "Keep the trace's own bytes too, for 'export --raw'",
	.param = "keep_raw"
};

const struct option_spec option_output = { "output", "FILE|-",
	                                   "Where to write; '-' is standard output",
	                                   .letter = 'o' };

const struct option_spec option_since = { "since", "TIME",
	                                  "From a trace time, an offset such as 1.5s, or 14:02:11",
	                                  .param = "since", .kind = OPTION_TIME };
const struct option_spec option_until = { "until", "TIME", "Up to that time, and not including it",
	                                  .param = "until", .kind = OPTION_TIME };
const struct option_spec option_last = { "last", "DURATION", "Only the last stretch, such as 5s",
	                                 .param = "last" };
const struct option_spec option_mark = { "mark", "NAME", "Only the range that was marked so",
	                                 .param = "mark" };
const struct option_spec option_skip = { "skip", "DURATION", "Leave out this much warm-up",
	                                 .param = "skip" };
const struct option_spec option_timeout = { "timeout", "DURATION",
	                                    "Give up after this long; 0s for never (default: 10m)",
	                                    .param = "timeout" };
