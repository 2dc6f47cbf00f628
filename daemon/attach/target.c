#include "daemon/attach/target.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/attach/messages.h"
#include "daemon/sources/address.h"
#include "daemon/sources/session_name.h"

/* What follows the scheme, or NULL if the target has another. */
static const char *after(const char *target, const char *scheme)
{
	return strncmp(target, scheme, strlen(scheme)) == 0 ? target + strlen(scheme) : NULL;
}

/* A host that cannot be found now may be found at the next attempt. */
static int check_address(const char *address, const char *context, struct error *error)
{
	struct error cause = { 0 };
	if (address_parse(address, &(struct address){ 0 }, &cause) == -EINVAL)
		return error_set(error, -EINVAL, "%s%s", context, cause.message);
	return 0;
}

static int resolve_adb(const char *serial, const struct adb_environment *environment,
                       Stored__Attachment *settings, struct pool *pool, struct error *error)
{
	if (!*serial && environment->serial)
		serial = environment->serial;
	if (*serial && !is_valid_session_name(string_bytes(serial)))
		return error_set(error, -EINVAL, "'%.80s' is not a device's serial", serial);
	char *server = adb_server_address(environment);
	char *target = xasprintf("adb:%s", serial);
	settings->adb_server = pool_string(pool, string_bytes(server));
	settings->target = pool_string(pool, string_bytes(target));
	settings->name = pool_string(pool, string_bytes(*serial ? serial : "android"));
	free(server);
	free(target);
	return check_address(settings->adb_server,
	                     "adb's environment variables name no usable server: ", error);
}

int target_resolve(const char *target, const struct adb_environment *environment,
                   Stored__Attachment *settings, struct pool *pool, struct error *error)
{
	const char *serial = strcmp(target, "adb") == 0 ? "" : after(target, "adb:");
	const char *path = after(target, "unix:");
	if (serial)
		return resolve_adb(serial, environment, settings, pool, error);
	if ((!path && !after(target, "tcp:")) || !is_valid_session_name(string_bytes(target)))
		return error_set(error, -EINVAL,
		                 "'%.200s' is not a target. Write adb:, adb:SERIAL, unix:PATH or "
		                 "tcp:HOST:PORT",
		                 target);
	settings->target = pool_string(pool, string_bytes(target));
	settings->name =
		path ? pool_string(pool,
	                           session_name_from_path(string_bytes(path + (*path == '@'))))
		     : settings->target;
	return check_address(target, "", error);
}

static const char *connect_remedy(int code)
{
	if (code == -EACCES || code == -EPERM)
		return "Let gtraced's user open the socket, usually by adding it to the group "
		       "traced-consumer";
	return "Check that traced is running, and that this is the address of its consumer socket";
}

int target_connect(const Stored__Attachment *settings, struct link *link, struct error *error)
{
	struct error cause = { 0 };
	if (settings->adb_server)
		adb_connect(link, settings->adb_server, settings->target + strlen("adb:"), error);
	else if (link_connect(link, settings->target, &cause) < 0)
		error_set(error, cause.code, "cannot connect to %s: %s. %s", settings->target,
		          cause.message, connect_remedy(cause.code));
	link->peer = "traced";
	return error->code;
}
