#include "daemon/attach/adb.h"

#include <errno.h>
#include <stdlib.h>

#define WORD_SIZE ((size_t)4) /* of a status, and of a length in hex */
#define DEVICE_SOCKET "/dev/socket/traced_consumer"

struct adb_environment adb_environment_read(const char *(*get)(void *context, const char *name),
                                            void *context)
{
	return (struct adb_environment){ get(context, "ANDROID_SERIAL"),
		                         get(context, "ADB_SERVER_SOCKET"),
		                         get(context, "ANDROID_ADB_SERVER_ADDRESS"),
		                         get(context, "ANDROID_ADB_SERVER_PORT") };
}

static const char *or_default(const char *value, const char *otherwise)
{
	return value && *value ? value : otherwise;
}

char *adb_server_address(const struct adb_environment *environment)
{
	static const struct {
		const char *adb, *ours;
	} prefixes[] = { { "localfilesystem:", "unix:" },
		         { "local:", "unix:" },
		         { "localabstract:", "unix:@" },
		         { "", "" } };
	const char *socket = or_default(environment->server_socket, NULL);
	for (size_t i = 0; socket && i < ARRAY_SIZE(prefixes); i++)
		if (strncmp(socket, prefixes[i].adb, strlen(prefixes[i].adb)) == 0)
			return xasprintf("%s%s", prefixes[i].ours,
			                 socket + strlen(prefixes[i].adb));
	return xasprintf("tcp:%s:%s", or_default(environment->server_address, "127.0.0.1"),
	                 or_default(environment->server_port, "5037"));
}

static const char *device_remedy(const char *refusal)
{
	static const struct {
		const char *words, *remedy;
	} remedies[] = {
		{ "unauthorized", "Unlock the device and allow USB debugging from this computer" },
		{ "authorizing", "Unlock the device and allow USB debugging from this computer" },
		{ "more than one", "Choose one with adb:SERIAL; `adb devices` lists them" },
		{ "offline",
		  "Wait for it to boot, plug it in again or run `adb reconnect offline`" },
		{ "permissions",
		  "Give the adb server's user access to the USB device, with a udev rule" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(remedies); i++)
		if (strstr(refusal, remedies[i].words))
			return remedies[i].remedy;
	return "Plug the device in, turn on USB debugging and check that `adb devices` lists it";
}

static int fail_not_adb(struct error *error)
{
	return error_set(error, -EPROTO,
	                 "what answered is not an adb server. Check ADB_SERVER_SOCKET and "
	                 "ANDROID_ADB_SERVER_PORT");
}

/* Takes the reason that follows a FAIL, and gives its first line. */
static char *take_refusal(struct link *link, struct error *error)
{
	if (link_receive(link, WORD_SIZE, error) < 0)
		return NULL;
	char digits[WORD_SIZE + 1] = { 0 };
	memcpy(digits, link->input.data, WORD_SIZE);
	if (strspn(digits, "0123456789abcdefABCDEF") != WORD_SIZE) {
		fail_not_adb(error);
		return NULL;
	}
	size_t size = strtoul(digits, NULL, 16);
	if (link_receive(link, WORD_SIZE + size, error) < 0)
		return NULL;
	char *refusal = xstrndup((const char *)link->input.data + WORD_SIZE, MIN(size, 300));
	size_t length = strcspn(refusal, "\r\n");
	refusal[length - (length > 0 && refusal[length - 1] == '.')] = '\0';
	return refusal;
}

/* Returns the server's reason, to free, if it refuses. */
static char *ask(struct link *link, const char *service, const char *argument, struct error *error)
{
	struct buffer request = { 0 };
	buffer_printf(&request, "%04zx%s%s", strlen(service) + strlen(argument), service, argument);
	link_send(link, buffer_bytes(&request), error);
	buffer_done(&request);
	if (error->code < 0 || link_receive(link, WORD_SIZE, error) < 0)
		return NULL;
	bool is_refused = bytes_start_with(buffer_bytes(&link->input), "FAIL");
	if (!is_refused && !bytes_start_with(buffer_bytes(&link->input), "OKAY"))
		fail_not_adb(error);
	buffer_drop_front(&link->input, WORD_SIZE);
	return is_refused ? take_refusal(link, error) : NULL;
}

int adb_connect(struct link *link, const char *server, const char *serial, struct error *error)
{
	struct error cause = { 0 };
	link->peer = "the adb server";
	if (link_connect(link, server, &cause) < 0)
		return error_set(error, -ECONNREFUSED,
		                 "cannot reach the adb server at %s: %s. Start it with `adb "
		                 "start-server`",
		                 server, cause.message);
	char *refusal =
		ask(link, *serial ? "host:transport:" : "host:transport-any", serial, error);
	if (refusal)
		error_set(error, -ENODEV, "adb says: %s. %s", refusal, device_remedy(refusal));
	else if (error->code == 0 &&
	         (refusal = ask(link, "localfilesystem:", DEVICE_SOCKET, error)))
		error_set(
			error, -ECONNREFUSED,
			"adb cannot open " DEVICE_SOCKET " on the device (%s). Start traced with "
			"`adb shell setprop persist.traced.enable 1`; it needs Android 9 or later",
			refusal);
	free(refusal);
	link->n_received = link->input.size;
	return error->code;
}
