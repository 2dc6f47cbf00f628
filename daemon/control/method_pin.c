#include "daemon/control/methods.h"
#include "daemon/log.h"

void method_pin(struct call *call)
{
	bool is_pinned = !param_flag(call, "off");
	struct session *session = call->error.code == 0 ? param_session(call) : NULL;
	if (session && session_pin(session, is_pinned, &call->error) == 0) {
		log_info("Session %s: name=%.*s", is_pinned ? "pinned" : "unpinned",
		         TEXT_PRINTF(session_describe(session).name));
		answer_sessions(call->answer, &session, 1);
	}
	session_release(session);
}
