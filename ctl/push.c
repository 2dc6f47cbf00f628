#include "ctl/commands.h"

const struct command push_command = {
	.name = "push",
	.synopsis = "",
	.summary = "TODO",
	.examples = "gtracectl push",

};
