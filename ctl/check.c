#include "ctl/commands.h"

const struct command check_command = {
	.name = "check",
	.synopsis = "",
	.summary = "TODO",
	.examples = "gtracectl check",

};
