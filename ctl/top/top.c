#include "ctl/commands.h"

const struct command top_command = {
	.name = "top",
	.synopsis = "",
	.summary = "TODO",
	.examples = "gtracectl top",

};
