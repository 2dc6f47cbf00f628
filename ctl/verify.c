#include "ctl/commands.h"

const struct command verify_command = {
	.name = "verify",
	.synopsis = "",
	.summary = "TODO",
	.examples = "gtracectl verify",

};
