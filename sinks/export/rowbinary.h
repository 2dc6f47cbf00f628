/* The body of one INSERT: rows in ClickHouse's RowBinary format, in its compressed frames.
 *
 *   | unused checksum, 16 | method, 1 | size from the method on, 4 | raw size, 4 | zstd frame |
 */
#pragma once

#include "sinks/export/clickhouse_schema.h"

struct rowbinary {
	struct fleet_table table;
	struct buffer identity; /* encoded */
	int64_t version;
	int64_t n_rows;
	size_t raw_size; /* of all the rows */
	struct buffer raw;
	struct buffer frames;
	struct ZSTD_CCtx_s *compressor;
};

/* Zero it first. The table must be one that is sent. */
void rowbinary_init(struct rowbinary *body, size_t table, const struct fleet_identity *identity,
                    int64_t version);
/* For the rows that follow. */
void rowbinary_set_identity(struct rowbinary *body, const struct fleet_identity *identity);
void rowbinary_add(struct rowbinary *body, int64_t key, const void *row);
/* Valid until the body is used again. */
struct bytes rowbinary_finish(struct rowbinary *body);
void rowbinary_done(struct rowbinary *body);
