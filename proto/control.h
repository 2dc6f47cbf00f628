/* What gtraced and gtracectl share of the control protocol (docs/protocol.md). */
#pragma once

#include <msgpack.h>
#include <stdbool.h>

#define CONTROL_PROTOCOL_LEVEL 1
#define CONTROL_MAX_REQUEST ((size_t)4 << 20)
#define CONTROL_SYSTEM_SOCKET "/run/gtrace/control.sock"

enum control_message_type { CONTROL_REQUEST, CONTROL_RESPONSE, CONTROL_NOTIFICATION };

void control_pack_string(msgpack_packer *packer, const char *string);

bool control_string_is(const msgpack_object *object, const char *string);

/* The value under `key`, if `map` is a map that has one. Borrowed from the map. */
const msgpack_object *control_find(const msgpack_object *map, const char *key);
/* Likewise, if it is of that type. */
const msgpack_object *control_get(const msgpack_object *map, const char *key,
                                  msgpack_object_type type);

/* Where a daemon started by this user listens when given no flag: $GTRACE_SOCKET, else
 * $XDG_RUNTIME_DIR/gtrace/control.sock, else control.sock in control_state_folder(). Both return
 * a string to free, or NULL if the environment names no folder. */
char *control_user_socket(void);
char *control_state_folder(void);
