#include "ctl/commands.h"

const struct command metrics_command = {
	.name = "metrics",
	.synopsis = "",
	.summary = "TODO",
	.examples = "gtracectl metrics",

};
