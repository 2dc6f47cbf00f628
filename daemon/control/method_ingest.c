#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/control/methods.h"

#include "daemon/sources/resume.h"
#include "daemon/sources/session_name.h"

#define MAX_DESCRIPTION_SIZE (64 * KIB)
#define MAX_LOSSES_READ 100000

static const struct text *read_labels(struct call *call, struct pool *pool)
{
	const msgpack_object *labels = control_find(call->params, "labels");
	struct buffer args = { 0 };
	bool is_valid =
		!labels || labels->type == MSGPACK_OBJECT_MAP || labels->type == MSGPACK_OBJECT_NIL;
	for (uint32_t i = 0;
	     labels && labels->type == MSGPACK_OBJECT_MAP && i < labels->via.map.size; i++) {
		const msgpack_object_kv *label = &labels->via.map.ptr[i];
		is_valid &= label->key.type == MSGPACK_OBJECT_STR &&
		            label->val.type == MSGPACK_OBJECT_STR;
		if (is_valid)
			args_put_string(&args, param_bytes(&label->key), param_bytes(&label->val));
	}
	if (!is_valid || args.size > MAX_DESCRIPTION_SIZE)
		error_set(&call->error, -EINVAL,
		          "'labels' must be a map of strings, of at most 64 KiB");
	const struct text *packed = pool_add_args(pool, &args);
	buffer_done(&args);
	return packed;
}

bool param_new_session(struct call *call, struct session_record *record, struct pool *pool)
{
	struct bytes origin = BYTES("");
	struct bytes name;
	if (param_string(call, "origin", &origin))
		record->origin = pool_add(
			pool, bytes_of(origin.at, MIN(bytes_size(origin), MAX_DESCRIPTION_SIZE)));
	bool is_named = param_string(call, "name", &name);
	if (!is_named)
		name = session_name_from_path(origin);
	else if (!is_valid_session_name(name))
		error_set(&call->error, -EINVAL,
		          "a session's name is 1 to %d bytes, without control characters",
		          MAX_SESSION_NAME_SIZE);
	record->name = pool_add(pool, name);
	record->labels = read_labels(call, pool);
	return is_named;
}

struct cause_total {
	int64_t hash;
	int64_t count;
	int64_t first_offset;
};
MAP_SHAPE(cause_total, 1);

static void note_cause(struct answer *answer, const struct text *session,
                       const struct stat_info *cause, const struct cause_total *total,
                       bool is_partial)
{
	struct buffer detail = { 0 };
	buffer_printf(&detail, "%s", cause->name.data);
	if (total->count > 1 || is_partial)
		buffer_printf(&detail, ", %s%" PRId64 " times", is_partial ? "at least " : "",
		              total->count);
	if (total->first_offset != INT64_MAX)
		buffer_printf(&detail, ", %sat byte %" PRId64, total->count > 1 ? "first " : "",
		              total->first_offset);
	answer_note(answer, "%.*s: %s (%s)", TEXT_PRINTF(session), cause->description.data,
	            (const char *)detail.data);
	buffer_done(&detail);
}

static void note_losses(struct call *call, struct session *session)
{
	struct error error = { 0 };
	struct reader *reader = reader_new(session, &call->service->store->is_closing, &error);
	struct map totals = MAP_OF(cause_total);
	struct scan scan = { 0 };
	const struct loss_row *loss = NULL;
	if (reader_begin(reader) == 0)
		scan_start(&scan, reader, SCAN_ALL(TABLE_LOSS));
	for (size_t i = 0; error.code == 0 && (loss = scan_next(&scan)) && i < MAX_LOSSES_READ;
	     i++) {
		struct cause_total *total = map_get(&totals, KEY(text_hash(loss->cause)));
		if (total->count++ == 0)
			total->first_offset = INT64_MAX;
		if (loss->byte_offset != NULL_INT)
			total->first_offset = MIN(total->first_offset, loss->byte_offset);
	}
	scan_stop(&scan);
	reader_free(reader);
	for (const struct stat_info *cause = stat_infos; cause < stat_infos + STAT_COUNT; cause++) {
		const struct cause_total *total = map_find(&totals, KEY(text_hash(&cause->name)));
		if (total)
			note_cause(call->answer, session_describe(session).name, cause, total,
			           loss != NULL);
	}
	map_done(&totals);
}

struct ingestion {
	struct call *call;
	struct resumption resumption;
};

static void report_progress(void *context, const struct source_status *status)
{
	answer_progress(((struct ingestion *)context)->call->answer, status->bytes,
	                status->total_bytes, status->stream.packets);
}

static void claim_session(void *context, struct session *session)
{
	resumption_claim(&((struct ingestion *)context)->resumption, session);
}

static void note_resumption(struct call *call, const struct source_request *request,
                            const struct source_result *result, struct session *last)
{
	struct session_record record = session_describe(request->resumed);
	answer_note(call->answer,
	            result->was_stored_already
	                    ? "these bytes are stored already, as '%.*s'; --name gives them a "
	                      "session of another name"
	                    : "carried on with '%.*s', which held the start of these bytes",
	            TEXT_PRINTF(record.name));
	if (text_hash(record.labels) != text_hash(request->session.labels))
		answer_note(call->answer, "it keeps the labels that it had");
	struct session *usual = store_find_session(last->store, NULL, &(struct error){ 0 });
	if (usual != last)
		answer_note(call->answer,
		            "it is not the newest session, so other commands need --session");
	session_release(usual);
}

static void report(struct call *call, const struct source_request *request,
                   const struct source_result *result, const struct resumption *earlier)
{
	if (result->n_sessions == 0 && !result->was_stored_already)
		return;
	struct session **sessions = NULL;
	size_t count = 0;
	for (size_t i = 0; i < earlier->n_sessions; i++)
		*ARRAY_PUSH(sessions, count) = earlier->sessions[i];
	for (size_t i = request->resumed != NULL; i < result->n_sessions; i++)
		*ARRAY_PUSH(sessions, count) = result->sessions[i];
	answer_sessions(call->answer, sessions, count);
	if (count > 1)
		answer_note(call->answer, "the input holds %zu traces, and each is a session",
		            count);
	if (request->resumed && count > 0)
		note_resumption(call, request, result, sessions[count - 1]);
	if (result->file_grew)
		answer_note(call->answer,
		            "the file grew while it was being read, so its end may be missing; use "
		            "--follow for a file that is still being written");
	if (result->file_was_replaced)
		answer_note(call->answer,
		            "the file was cut or overwritten, so following it has ended");
	for (size_t i = 0; i < count; i++)
		if (session_describe(sessions[i]).state != SESSION_INTERRUPTED)
			note_losses(call, sessions[i]);
	free(sessions);
}

static bool until_cancelled(void *context)
{
	(void)context;
	return true;
}

void method_ingest(struct call *call)
{
	struct ingestion ingestion = { .call = call };
	struct source_request request = { .input = call->descriptor,
		                          .cancelled = &call->caller->cancelled,
		                          .stop_fd = call->caller->stop_fd,
		                          .on_progress = report_progress,
		                          .on_session = claim_session,
		                          .context = &ingestion };
	struct pool pool = { 0 };
	struct source_result result = { 0 };
	request.may_rename = !param_new_session(call, &request.session, &pool);
	request.keeps_raw = param_flag(call, "keep_raw") || call->service->keeps_raw;
	if (call->descriptor < 0)
		error_set(&call->error, -EINVAL,
		          "ingest needs a file descriptor, sent with the request");
	request.cancel_is_its_end = param_flag(call, "follow");
	request.follows = request.cancel_is_its_end ? until_cancelled : NULL;
	request.is_resumable = true;
	if (call->error.code == 0)
		resumption_find(&ingestion.resumption, call->service->store, &request,
		                &call->error);
	if (call->error.code == 0)
		source_run(&call->service->sources, &request, &result, &call->error);
	report(call, &request, &result, &ingestion.resumption);
	resumption_done(&ingestion.resumption);
	source_result_done(&result, &request, &call->error);
	pool_done(&pool);
}
