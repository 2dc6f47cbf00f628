/* Where a traced is: adb:[SERIAL], unix:PATH or tcp:HOST:PORT. */
#pragma once

#include "daemon/attach/adb.h"
#include "pipeline/base/text.h"
#include "proto/attachment.pb-c.h"

/* Sets the target, the adb server and a default name, with their texts in `pool`. */
int target_resolve(const char *target, const struct adb_environment *environment,
                   Stored__Attachment *settings, struct pool *pool, struct error *error);

int target_connect(const Stored__Attachment *settings, struct link *link, struct error *error);
