#include "ctl/commands.h"

const struct command pin_command = {
	.name = "pin",
	.synopsis = "",
	.summary = "TODO",
	.examples = "gtracectl pin",

};
