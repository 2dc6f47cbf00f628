/* An adb server whose devices have nothing but traced's consumer socket. */
#pragma once

#include "tests/sim/traced.h"

enum { MAX_DEVICES = 64 };

enum device_state { DEVICE_READY, DEVICE_UNAUTHORIZED, DEVICE_OFFLINE };

struct adb_device {
	char serial[64];
	enum device_state state;
};

struct adb_devices {
	struct adb_device all[MAX_DEVICES];
	size_t count;
};

/* As `adb devices` shows them, in the order of the enum and ending with NULL. */
extern const char *const device_state_names[];

/* Serves one client. The first device has the seed in `traced`, and each further one the next. */
void adb_serve(int fd, const struct adb_devices *devices, const struct traced_options *traced);
