/* ClickHouse's credentials, which gtraced and gtracectl each read for themselves. */
#pragma once

#include "pipeline/base/error.h"

/* USER:PASSWORD, from the file if `path` is not NULL, else from $CLICKHOUSE_USER and
 * $CLICKHOUSE_PASSWORD. To free. NULL if there are none, or on failure. */
char *credentials_read(const char *path, struct error *error);
