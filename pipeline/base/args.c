#include "pipeline/base/args.h"

void args_put(struct buffer *args, const struct arg *arg)
{
	buffer_put_sized(args, arg->key);
	buffer_put_varint(args, arg->type);
	if (arg->type == ARG_INT || arg->type == ARG_UINT)
		buffer_put_varint(args, zigzag(arg->integer));
	else if (arg->type == ARG_REAL)
		buffer_append(args, &arg->real, sizeof(arg->real));
	else if (arg->type == ARG_STRING)
		buffer_put_sized(args, arg->string);
}

void args_put_int(struct buffer *args, struct bytes key, int64_t value)
{
	args_put(args, &(struct arg){ .key = key, .type = ARG_INT, .integer = value });
}

void args_put_uint(struct buffer *args, struct bytes key, uint64_t value)
{
	args_put(args, &(struct arg){ .key = key, .type = ARG_UINT, .integer = (int64_t)value });
}

void args_put_real(struct buffer *args, struct bytes key, double value)
{
	args_put(args, &(struct arg){ .key = key, .type = ARG_REAL, .real = value });
}

void args_put_string(struct buffer *args, struct bytes key, struct bytes value)
{
	args_put(args, &(struct arg){ .key = key, .type = ARG_STRING, .string = value });
}

void args_put_text(struct buffer *args, struct bytes key, const struct text *value)
{
	args_put(args, &(struct arg){ .key = key,
	                              .type = value ? ARG_STRING : ARG_NULL,
	                              .string = text_bytes(value) });
}

/* Returns false if the text is pending and has no definition. */
static bool resolve(struct bytes *text, const struct resolver *resolver, struct pool *pool)
{
	int64_t key;
	if (!resolver || !pending_text_key(*text, &key))
		return true;
	const struct text *definition = resolver->resolve(resolver->context, key, pool);
	*text = text_bytes(definition);
	return definition != NULL;
}

static bool take_value(struct bytes *args, struct arg *arg)
{
	uint64_t number;
	switch (arg->type) {
	case ARG_NULL:
		return true;
	case ARG_INT:
	case ARG_UINT:
		if (!bytes_take_varint(args, &number))
			return false;
		arg->integer = unzigzag(number);
		return true;
	case ARG_REAL:
		return bytes_take_copy(args, &arg->real, sizeof(arg->real));
	case ARG_STRING:
		return bytes_take_sized(args, &arg->string);
	}
	return false;
}

bool args_take(struct bytes *args, struct arg *arg, const struct resolver *resolver,
               struct pool *pool)
{
	do {
		uint64_t type;
		*arg = (struct arg){ 0 };
		if (!bytes_take_sized(args, &arg->key) || !bytes_take_varint(args, &type) ||
		    type > ARG_STRING)
			return false;
		arg->type = (enum arg_type)type;
		if (!take_value(args, arg))
			return false;
	} while (!resolve(&arg->key, resolver, pool));
	if (arg->type == ARG_STRING && !resolve(&arg->string, resolver, pool))
		arg->type = ARG_NULL;
	return true;
}
