#include <errno.h>

#include "daemon/control/methods.h"
#include "sinks/store/raw.h"

static bool answer_piece(void *context, struct bytes bytes)
{
	struct call *call = context;
	answer_row(call->answer);
	answer_blob(call->answer, bytes);
	if (call->caller->cancelled || call->answer->has_failed)
		error_set(&call->error, -ECANCELED, "cancelled");
	return call->error.code == 0;
}

void method_export(struct call *call)
{
	if (!param_flag(call, "raw")) {
		error_set(&call->error, -EINVAL, "export needs 'raw'");
		return;
	}
	struct session *session = param_session(call);
	if (!session)
		return;
	sources_sync(&call->service->sources, session);
	answer_table(call->answer, &(struct answer_column){ "bytes", NULL }, 1);
	raw_read(session, answer_piece, call, &call->error);
	session_release(session);
}
