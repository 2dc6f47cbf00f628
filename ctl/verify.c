#include "ctl/commands.h"

static const struct option_spec option_repair = {
	"repair", .help = "Rebuild what can be rebuilt, and record the rest as losses",
	.param = "repair"
};

const struct command verify_command = {
	.name = "verify",
	.synopsis = "",
	.summary = "Check every record of the store",
	.details = "Checks each record against its checksum, and unpacks each block. If any is\n"
		   "damaged it lists them and exits with 1. Recording and queries go on meanwhile.",
	.examples = "gtracectl verify\n"
		    "gtracectl verify --session game --repair",
	.options = OPTIONS(&option_repair),
};
