/* A row's key-value arguments, packed in one text so that equal sets are stored once:
 *
 *   | key, sized | type, 1 | nothing, a zigzag varint, a double or a sized string | ...
 */
#pragma once

#include "pipeline/base/shape.h"

enum arg_type { ARG_NULL, ARG_INT, ARG_UINT, ARG_REAL, ARG_STRING };

struct arg {
	struct bytes key;
	enum arg_type type;
	int64_t integer;
	double real;
	struct bytes string;
};

#define BYTES(string) bytes_of(string, sizeof(string) - 1)

void args_put(struct buffer *args, const struct arg *arg);
void args_put_int(struct buffer *args, struct bytes key, int64_t value);
void args_put_uint(struct buffer *args, struct bytes key, uint64_t value);
void args_put_real(struct buffer *args, struct bytes key, double value);
void args_put_string(struct buffer *args, struct bytes key, struct bytes value);
void args_put_text(struct buffer *args, struct bytes key, const struct text *value);

/* Takes the next arg, with any pending texts in it resolved into `pool` if there is a resolver. */
bool args_take(struct bytes *args, struct arg *arg, const struct resolver *resolver,
               struct pool *pool);

/* The args as one text, or NULL if there are none. */
static inline const struct text *pool_add_args(struct pool *pool, const struct buffer *args)
{
	return args->size ? pool_add(pool, buffer_bytes(args)) : NULL;
}
