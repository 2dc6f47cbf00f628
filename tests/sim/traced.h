/* The consumer's side of traced, in front of a phone. Each recording starts the phone afresh. */
#pragma once

#include "tests/sim/phone.h"

struct traced_options {
	struct phone_options phone;
	/* If set, gets a copy of what the first recording delivers. Later ones go to PATH.2 on. */
	const char *copy_path;
};

/* Returns when the consumer hangs up. */
void traced_serve(int fd, const struct traced_options *options);
