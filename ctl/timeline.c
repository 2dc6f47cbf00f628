#include "ctl/commands.h"

const struct command timeline_command = {
	.name = "timeline",
	.synopsis = "",
	.summary = "TODO",
	.examples = "gtracectl timeline",

};
