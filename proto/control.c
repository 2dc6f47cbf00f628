#include "proto/control.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/memory.h"

void control_pack_string(msgpack_packer *packer, const char *string)
{
	msgpack_pack_str_with_body(packer, string, strlen(string));
}

bool control_string_is(const msgpack_object *object, const char *string)
{
	return object->type == MSGPACK_OBJECT_STR && object->via.str.size == strlen(string) &&
	       memcmp(object->via.str.ptr, string, object->via.str.size) == 0;
}

const msgpack_object *control_find(const msgpack_object *map, const char *key)
{
	if (!map || map->type != MSGPACK_OBJECT_MAP)
		return NULL;
	for (uint32_t i = 0; i < map->via.map.size; i++)
		if (control_string_is(&map->via.map.ptr[i].key, key))
			return &map->via.map.ptr[i].val;
	return NULL;
}

const msgpack_object *control_get(const msgpack_object *map, const char *key,
                                  msgpack_object_type type)
{
	const msgpack_object *value = control_find(map, key);
	return value && value->type == type ? value : NULL;
}

static char *under_variable(const char *variable, const char *suffix)
{
	const char *value = getenv(variable);
	return value && *value ? xasprintf("%s%s", value, suffix) : NULL;
}

char *control_state_folder(void)
{
	char *folder = under_variable("XDG_STATE_HOME", "/gtrace");
	return folder ? folder : under_variable("HOME", "/.local/state/gtrace");
}

char *control_user_socket(void)
{
	char *path = under_variable("GTRACE_SOCKET", "");
	if (!path)
		path = under_variable("XDG_RUNTIME_DIR", "/gtrace/control.sock");
	if (path)
		return path;
	char *folder = control_state_folder();
	path = folder ? xasprintf("%s/control.sock", folder) : NULL;
	free(folder);
	return path;
}
