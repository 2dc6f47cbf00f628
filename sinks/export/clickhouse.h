/* A connection to ClickHouse's HTTP interface, for one thread. */
#pragma once

#include <stdatomic.h>

#include "pipeline/base/bytes.h"
#include "pipeline/base/error.h"

#define CLICKHOUSE_DEFAULT_DATABASE "gtrace"

/* `credentials` is USER:PASSWORD or NULL, and counts only if the URL has none of its own. Setting
 * `cancelled` ends a request within a second. No error ever quotes the URL or the password. */
struct clickhouse *clickhouse_new(const char *url, const char *credentials,
                                  const atomic_bool *cancelled, struct error *error);
void clickhouse_free(struct clickhouse *server);

/* The URL without anything that may be secret. It never changes, so any thread may ask. */
const char *clickhouse_name(const struct clickhouse *server);
const char *clickhouse_database(const struct clickhouse *server);

/* Whether it can stand in SQL between backquotes, as the name of a database or a cluster. */
bool clickhouse_is_plain_name(const char *name);

/* These do nothing if the error is set already. */
int clickhouse_run(struct clickhouse *server, const char *statement, struct error *error);
/* For a query whose answer is one integer. Returns 0 on failure. */
int64_t clickhouse_ask(struct clickhouse *server, const char *query, struct error *error);
/* `frames` are from rowbinary_finish(). Returns once the shard that keeps the rows has them. */
int clickhouse_insert(struct clickhouse *server, const char *statement, struct bytes frames,
                      struct error *error);
