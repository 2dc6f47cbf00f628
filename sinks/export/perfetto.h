/* Writes a window of a session as a Perfetto trace that stands alone (docs/export.md). */
#pragma once

#include "sinks/store/reader.h"

struct perfetto_request {
	/* The window is since <= ts < limit. 0 and INT64_MAX leave that end uncut. */
	int64_t since, limit;
	/* Takes the next bytes, and returns false to stop. It may wait: no transaction is open. */
	bool (*write)(void *context, struct bytes bytes);
	void *context;
};

/* The reader must have begun, with `error` as its own. It is ended and begun again on the way. */
int perfetto_export(struct reader *reader, const struct perfetto_request *request,
                    struct error *error);
