#include "daemon/control/methods.h"

#include <errno.h>

#include "daemon/reports/report.h"

static void method_hello(struct call *call)
{
	msgpack_packer *packer = answer_result(call->answer);
	msgpack_pack_map(packer, 2);
	control_pack_string(packer, "protocol");
	msgpack_pack_int(packer, CONTROL_PROTOCOL_LEVEL);
	control_pack_string(packer, "version");
	control_pack_string(packer, GTRACE_VERSION);
	call->has_result = true;
}

static const struct {
	const char *name;
	void (*run)(struct call *call);
} methods[] = {
	{ "hello", method_hello },
	{ "ingest", method_ingest },
	{ "sql", method_sql },
	{ "schema", method_schema },
	{ "sessions", method_sessions },
	{ "status", method_status },
	{ "rm", method_rm },
	{ "pin", method_pin },
	{ "verify", method_verify },
	{ "backup", method_backup },
	{ "attach", method_attach },
	{ "detach", method_detach },
	{ "doctor", method_doctor },
	{ "export", method_export },
	{ "tail", method_tail },
	{ "timeline", method_timeline },
	{ "mark", method_mark },
	{ "metrics", method_metrics },
	{ "push", method_push },
};

void serve_call(struct call *call, const msgpack_object *method)
{
	size_t i = 0;
	while (i < ARRAY_SIZE(methods) && !control_string_is(method, methods[i].name))
		i++;
	const struct report_type *report = report_type_find(param_bytes(method));
	if (i == ARRAY_SIZE(methods) && !report)
		error_set(&call->error, -EINVAL, "there is no method '%.*s'",
		          (int)MIN(method->via.str.size, 100), method->via.str.ptr);
	else if (call->caller->cancelled)
		error_set(&call->error, -ECANCELED, "cancelled");
	else if (report && call->error.code == 0)
		method_report(call, report);
	else if (call->error.code == 0)
		methods[i].run(call);

	if (call->error.code < 0)
		answer_error(call->answer, &call->error);
	else if (!call->has_result)
		msgpack_pack_map(answer_result(call->answer), 0);
	answer_flush(call->answer);
}

bool param_string(struct call *call, const char *key, struct bytes *value)
{
	const msgpack_object *found = control_find(call->params, key);
	if (!found || found->type == MSGPACK_OBJECT_NIL)
		return false;
	if (found->type != MSGPACK_OBJECT_STR) {
		error_set(&call->error, -EINVAL, "'%s' must be a string", key);
		return false;
	}
	*value = param_bytes(found);
	return true;
}

bool param_flag(struct call *call, const char *key)
{
	const msgpack_object *found = control_find(call->params, key);
	if (found && found->type != MSGPACK_OBJECT_BOOLEAN && found->type != MSGPACK_OBJECT_NIL)
		error_set(&call->error, -EINVAL, "'%s' must be true or false", key);
	return found && found->type == MSGPACK_OBJECT_BOOLEAN && found->via.boolean;
}

struct session *param_session(struct call *call)
{
	struct bytes name;
	bool is_named = param_string(call, "session", &name);
	if (call->error.code < 0)
		return NULL;
	return store_find_session(call->service->store, is_named ? &name : NULL, &call->error);
}
