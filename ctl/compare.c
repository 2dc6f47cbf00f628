#include "ctl/commands.h"

const struct command compare_command = {
	.name = "compare",
	.synopsis = "",
	.summary = "TODO",
	.examples = "gtracectl compare",

};
