/* Reads a consumer's TraceConfig. Like traced, it passes over names that it does not know. */
#pragma once

#include "tests/sim/reader.h"
#include "tests/sim/selection.h"

struct config {
	struct selection selection;
	int64_t duration;     /* or NEVER */
	int64_t flush_period; /* or NEVER */
};

/* Returns why the config is refused, or NULL. The result borrows from `message`. */
const char *config_parse(struct config *config, struct bytes message);
