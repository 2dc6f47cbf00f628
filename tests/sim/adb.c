/* Requests and texts are | length, 4 hex digits | text |, and a reply starts with OKAY or FAIL. The
 * failures are worded as adb words them, since clients tell them apart by their text. */
#include "tests/sim/adb.h"

#include <stdlib.h>

#include "tests/sim/server.h"

#define CONSUMER_SERVICE "localfilesystem:/dev/socket/traced_consumer"
#define TRANSPORT_PREFIX "host:transport:"
#define PROTOCOL_VERSION "0029"

enum { LENGTH_DIGITS = 4, MAX_REQUEST_SIZE = 1024, MAX_TEXT_SIZE = 8192 };

const char *const device_state_names[] = { "device", "unauthorized", "offline", NULL };

static const char *const state_failures[] = {
	[DEVICE_UNAUTHORIZED] = "device unauthorized.\n"
				"This adb server's $ADB_VENDOR_KEYS is not set\n"
				"Try 'adb kill-server' if that seems wrong.\n"
				"Otherwise check for a confirmation dialog on your device.",
	[DEVICE_OFFLINE] = "device offline",
};

static bool receive_request(int fd, char request[static MAX_REQUEST_SIZE + 1])
{
	char digits[LENGTH_DIGITS + 1] = "", *end;
	if (!receive_all(fd, digits, LENGTH_DIGITS))
		return false;
	size_t length = strtoul(digits, &end, 16);
	if (end != digits + LENGTH_DIGITS || length > MAX_REQUEST_SIZE)
		return false;
	request[length] = '\0';
	return receive_all(fd, request, length);
}

static void send_text(int fd, const char *status, const char *text)
{
	char reply[MAX_TEXT_SIZE + 16];
	format_text(reply, sizeof(reply), "%s%04zx%s", status, strlen(text), text);
	send_all(fd, reply, strlen(reply));
}

static void list_devices(int fd, const struct adb_devices *devices)
{
	char text[MAX_TEXT_SIZE] = "";
	for (size_t i = 0; i < devices->count; i++) {
		size_t used = strlen(text);
		format_text(text + used, sizeof(text) - used, "%s\t%s\n", devices->all[i].serial,
		            device_state_names[devices->all[i].state]);
	}
	send_text(fd, "OKAY", text);
}

/* Without a serial, takes the only device. Tells the client when it returns NULL. */
static const struct adb_device *find_device(int fd, const struct adb_devices *devices,
                                            const char *serial)
{
	if (!serial && devices->count == 1)
		return devices->all;
	if (!serial) {
		send_text(fd, "FAIL",
		          devices->count ? "more than one device/emulator"
		                         : "no devices/emulators found");
		return NULL;
	}
	for (size_t i = 0; i < devices->count; i++)
		if (strcmp(devices->all[i].serial, serial) == 0)
			return &devices->all[i];
	char failure[MAX_TEXT_SIZE];
	format_text(failure, sizeof(failure), "device '%s' not found", serial);
	send_text(fd, "FAIL", failure);
	return NULL;
}

static void serve_transport(int fd, const struct adb_devices *devices, const char *serial,
                            struct traced_options traced)
{
	const struct adb_device *device = find_device(fd, devices, serial);
	if (!device)
		return;
	if (device->state != DEVICE_READY) {
		send_text(fd, "FAIL", state_failures[device->state]);
		return;
	}
	char service[MAX_REQUEST_SIZE + 1];
	if (!send_all(fd, "OKAY", 4) || !receive_request(fd, service))
		return;
	traced.phone.seed += (uint64_t)(device - devices->all);
	if (strcmp(service, CONSUMER_SERVICE) != 0)
		send_text(fd, "FAIL", "closed");
	else if (send_all(fd, "OKAY", 4))
		traced_serve(fd, &traced);
}

void adb_serve(int fd, const struct adb_devices *devices, const struct traced_options *traced)
{
	char request[MAX_REQUEST_SIZE + 1];
	if (!receive_request(fd, request))
		return;
	if (strcmp(request, "host:version") == 0)
		send_text(fd, "OKAY", PROTOCOL_VERSION);
	else if (strcmp(request, "host:devices") == 0)
		list_devices(fd, devices);
	else if (strcmp(request, "host:transport-any") == 0)
		serve_transport(fd, devices, NULL, *traced);
	else if (strncmp(request, TRANSPORT_PREFIX, strlen(TRANSPORT_PREFIX)) == 0)
		serve_transport(fd, devices, request + strlen(TRANSPORT_PREFIX), *traced);
	else
		send_text(fd, "FAIL", "unknown host service");
}
