/* The codes that gtracectl puts in a struct error: one for each way that a caller reacts. */
#pragma once

#include <errno.h>

enum {
	FAILURE_USAGE = -EINVAL,          /* exit status 2; the others give 1 */
	FAILURE_DISCONNECTED = -ENOTCONN, /* the connection is of no further use */
	FAILURE_CANCELLED = -ECANCELED,
	FAILURE_OTHER = -EIO,
};
