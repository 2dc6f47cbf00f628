#include "ctl/commands.h"

const struct command mark_command = {
	.name = "mark",
	.synopsis = "",
	.summary = "TODO",
	.examples = "gtracectl mark",

};
