#include "ctl/params.h"

#include "proto/control.h"

static int append_cb(void *buffer, const char *data, size_t size)
{
	buffer_append(buffer, data, size);
	return 0;
}

static msgpack_packer packer_for(struct buffer *buffer)
{
	return (msgpack_packer){ .data = buffer, .callback = append_cb };
}

static void pack_map(struct buffer *out, const struct params *map)
{
	msgpack_packer packer = packer_for(out);
	msgpack_pack_map(&packer, map->count);
	buffer_append(out, map->entries.data, map->entries.size);
}

void params_add_string(struct params *params, const char *key, const char *value)
{
	if (!value)
		return;
	msgpack_packer packer = packer_for(&params->entries);
	control_pack_string(&packer, key);
	control_pack_string(&packer, value);
	params->count++;
}

void params_add_flag(struct params *params, const char *key)
{
	msgpack_packer packer = packer_for(&params->entries);
	control_pack_string(&packer, key);
	msgpack_pack_true(&packer);
	params->count++;
}

void params_add_binary(struct params *params, const char *key, const void *data, size_t size)
{
	msgpack_packer packer = packer_for(&params->entries);
	control_pack_string(&packer, key);
	msgpack_pack_bin_with_body(&packer, data, size);
	params->count++;
}

void params_add_map(struct params *params, const char *key, const struct params *map)
{
	msgpack_packer packer = packer_for(&params->entries);
	control_pack_string(&packer, key);
	pack_map(&params->entries, map);
	params->count++;
}

void params_done(struct params *params)
{
	buffer_done(&params->entries);
	params->count = 0;
}

void params_pack_request(struct buffer *out, uint32_t id, const char *method,
                         const struct params *params)
{
	msgpack_packer packer = packer_for(out);
	msgpack_pack_array(&packer, 4);
	msgpack_pack_int(&packer, CONTROL_REQUEST);
	msgpack_pack_uint32(&packer, id);
	control_pack_string(&packer, method);
	msgpack_pack_array(&packer, 1);
	pack_map(out, params);
}

void params_pack_cancel(struct buffer *out, uint32_t id)
{
	msgpack_packer packer = packer_for(out);
	msgpack_pack_array(&packer, 3);
	msgpack_pack_int(&packer, CONTROL_NOTIFICATION);
	control_pack_string(&packer, "cancel");
	msgpack_pack_array(&packer, 1);
	msgpack_pack_map(&packer, 1);
	control_pack_string(&packer, "request");
	msgpack_pack_uint32(&packer, id);
}
