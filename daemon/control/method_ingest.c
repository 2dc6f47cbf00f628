#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/control/methods.h"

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

static void report_progress(void *answer, const struct source_status *status)
{
	answer_progress(answer, status->bytes, status->total_bytes, status->stream.packets);
}

static void report(struct call *call, const struct source_result *result)
{
	if (result->n_sessions > 0)
		answer_sessions(call->answer, result->sessions, result->n_sessions);
	if (result->n_sessions > 1)
		answer_note(call->answer, "the input holds %zu traces, and each is a session",
		            result->n_sessions);
	if (result->file_grew)
		answer_note(call->answer,
		            "the file grew while it was being read, so its end may be missing; use "
		            "--follow for a file that is still being written");
	if (result->file_was_replaced)
		answer_note(call->answer,
		            "the file was cut or overwritten, so following it has ended");
	for (size_t i = 0; i < result->n_sessions; i++)
		if (session_describe(result->sessions[i]).state != SESSION_INTERRUPTED)
			note_losses(call, result->sessions[i]);
}

static bool until_cancelled(void *context)
{
	(void)context;
	return true;
}

void method_ingest(struct call *call)
{
	struct source_request request = { .input = call->descriptor,
		                          .cancelled = &call->caller->cancelled,
		                          .stop_fd = call->caller->stop_fd,
		                          .on_progress = report_progress,
		                          .context = call->answer };
	struct pool pool = { 0 };
	struct source_result result = { 0 };
	request.may_rename = !param_new_session(call, &request.session, &pool);
	request.keeps_raw = param_flag(call, "keep_raw") || call->service->keeps_raw;
	if (call->descriptor < 0)
		error_set(&call->error, -EINVAL,
		          "ingest needs a file descriptor, sent with the request");
	request.cancel_is_its_end = param_flag(call, "follow");
	request.follows = request.cancel_is_its_end ? until_cancelled : NULL;
	if (call->error.code == 0)
		source_run(&call->service->sources, &request, &result, &call->error);
	report(call, &result);
	source_result_done(&result, &request, &call->error);
	pool_done(&pool);
}
