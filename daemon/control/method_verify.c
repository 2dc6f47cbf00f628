#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/control/methods.h"
#include "sinks/store/verify.h"

struct verifying {
	struct verification verification;
	struct call *call;
	bool repairs;
	int64_t total_bytes;
	size_t n_damages, n_lasting;
};

static void report_progress(struct verification *verification)
{
	const struct verifying *verifying =
		CONTAINER_OF(verification, struct verifying, verification);
	answer_progress(verifying->call->answer, MIN(verification->n_bytes, verifying->total_bytes),
	                verifying->total_bytes, 0);
}

static void answer_damage(struct verifying *verifying, struct session *session,
                          const struct damage *damage)
{
	static const struct answer_column columns[] = {
		{ "session", NULL },  { "record", NULL }, { "from_ts", NULL }, { "to_ts", NULL },
		{ "bytes", "bytes" }, { "repair", NULL }, { "key", NULL },
	};
	static const char *const prospects[] = { [REMEDY_REBUILD] = "can be rebuilt",
		                                 [REMEDY_LOSS] = "becomes a loss",
		                                 [REMEDY_DELETE] = "can be deleted",
		                                 [REMEDY_NONE] = "none" };
	struct answer *answer = verifying->call->answer;
	struct buffer key = { 0 };
	for (size_t i = 0; i < damage->key.size; i++)
		buffer_printf(&key, "%02x", damage->key.data[i]);
	if (verifying->n_damages++ == 0)
		answer_table(answer, columns, ARRAY_SIZE(columns));
	verifying->n_lasting += !verifying->repairs || damage->remedy == REMEDY_NONE;
	answer_row(answer);
	answer_text(answer, session_describe(session).name);
	answer_string(answer, damage->what);
	answer_int(answer, damage->from);
	answer_int(answer, damage->to);
	answer_int(answer, damage->size);
	answer_string(answer, verifying->repairs ? remedy_outcome(damage->remedy)
	                                         : prospects[damage->remedy]);
	answer_bytes(answer, buffer_bytes(&key));
	buffer_done(&key);
}

/* A session that cannot be read to its end must not hide the damage in the others. */
static void check_session(struct verifying *verifying, struct session *session)
{
	struct verification *verification = &verifying->verification;
	struct call *call = verifying->call;
	struct error error = { 0 };
	verification->n_damages = 0;
	(verifying->repairs ? session_repair : session_verify)(session, verification, &error);
	if (verifying->repairs && error.code == 0)
		log_damage(session, verification->damages, verification->n_damages);
	for (size_t i = 0; i < verification->n_damages; i++) {
		if (verifying->repairs && error.code < 0)
			verification->damages[i].remedy = REMEDY_NONE;
		answer_damage(verifying, session, &verification->damages[i]);
	}
	if (error.code < 0)
		error_set(&call->error, error.code, "%s", error.message);
}

static void conclude(const struct verifying *verifying)
{
	struct call *call = verifying->call;
	int64_t n_records = verifying->verification.n_records;
	if (verifying->n_lasting > 0)
		error_set(&call->error, -EIO, "%zu of %" PRId64 " records %s damaged. %s",
		          verifying->n_lasting, n_records, verifying->n_lasting == 1 ? "is" : "are",
		          verifying->repairs
		                  ? "Remove the session, or restore a backup"
		                  : "`gtracectl verify --repair` does what the table says");
	else if (call->error.code == 0)
		answer_note(call->answer, "checked %" PRId64 " records, %.1f MiB: %s", n_records,
		            (double)verifying->verification.n_bytes / MIB,
		            verifying->n_damages ? "the damage is repaired" : "all are sound");
}

void method_verify(struct call *call)
{
	struct store *store = call->service->store;
	struct verifying verifying = { .verification = { .cancelled = &call->caller->cancelled,
		                                         .unpacks_blocks = true,
		                                         .on_progress = report_progress },
		                       .call = call,
		                       .repairs = param_flag(call, "repair") };
	struct session *only =
		param_string(call, "session", &(struct bytes){ 0 }) ? param_session(call) : NULL;
	if (call->error.code < 0)
		return;
	size_t count;
	struct session **sessions = store_list_sessions(store, &count);
	for (size_t i = 0; i < count; i++)
		if (!only || sessions[i] == only)
			verifying.total_bytes += session_describe(sessions[i]).stored_bytes;
	if (!only)
		check_session(&verifying, &store->catalog);
	for (size_t i = 0; i < count; i++) {
		if ((!only || sessions[i] == only) && !call->caller->cancelled)
			check_session(&verifying, sessions[i]);
		session_release(sessions[i]);
	}
	if (call->caller->cancelled)
		error_set(&call->error, -ECANCELED, "cancelled");
	conclude(&verifying);
	session_release(only);
	free(sessions);
	free(verifying.verification.damages);
}
