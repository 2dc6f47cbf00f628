/* The map of a request's parameters, packed as they are added. It starts zeroed. */
#pragma once

#include <msgpack.h>

#include "pipeline/base/memory.h"

struct params {
	struct buffer entries;
	size_t count;
};

/* A NULL value adds nothing. */
void params_add_string(struct params *params, const char *key, const char *value);
void params_add_flag(struct params *params, const char *key);
void params_add_binary(struct params *params, const char *key, const void *data, size_t size);
void params_add_map(struct params *params, const char *key, const struct params *map);
void params_done(struct params *params);

void params_pack_request(struct buffer *out, uint32_t id, const char *method,
                         const struct params *params);
void params_pack_cancel(struct buffer *out, uint32_t id);
