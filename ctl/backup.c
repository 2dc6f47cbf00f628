#include "ctl/commands.h"

const struct command backup_command = {
	.name = "backup",
	.synopsis = "",
	.summary = "TODO",
	.examples = "gtracectl backup",

};
