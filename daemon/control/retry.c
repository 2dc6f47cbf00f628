#include "daemon/control/retry.h"

#include <errno.h>

#include "daemon/control/time_limit.h"
#include "sinks/store/verify.h"

static bool take_damage(struct answer *answer, const struct error *error)
{
	if (error->code == -EBADMSG)
		answer_take_back(answer);
	return error->code == -EBADMSG;
}

static bool reads_a_session(const msgpack_object *method)
{
	return is_query(method) || control_string_is(method, "export") ||
	       control_string_is(method, "tail") || control_string_is(method, "push") ||
	       control_string_is(method, "mark");
}

void serve_call_despite_damage(struct call *call, const msgpack_object *method)
{
	struct answer *answer = call->answer;
	struct call again = *call;
	answer->has_sent = false;
	answer->takes_failure = reads_a_session(method) ? take_damage : NULL;
	serve_call(call, method);
	answer->takes_failure = NULL;
	if (call->error.code != -EBADMSG || !reads_a_session(method))
		return;
	struct session *session = param_session(&again);
	if (session)
		repair_and_log(session, &call->caller->cancelled, &again.error);
	session_release(session);
	const struct engine *engine =
		control_string_is(method, "sql") ? call->caller->engine : NULL;
	bool may_repeat = !answer->has_sent && !(engine && engine->has_written) &&
	                  (is_query(method) || control_string_is(method, "export"));
	if (!may_repeat)
		error_set(&again.error, -EAGAIN,
		          "%s. The session has been repaired without it; ask again",
		          call->error.message);
	serve_call(&again, method);
}
