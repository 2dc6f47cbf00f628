/* `status` and `sessions`, whose tables the daemon makes. */
#include "ctl/commands.h"

const struct command status_command = {
	.name = "status",
	.synopsis = "",
	.summary = "Show the daemon and its live sources",
	.examples = "gtracectl status",

};

const struct command sessions_command = {
	.name = "sessions",
	.synopsis = "",
	.summary = "List the stored sessions",
	.examples = "gtracectl sessions --format json",

};
