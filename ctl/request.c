#include "ctl/request.h"

#include <stdio.h>
#include <unistd.h>

#include "ctl/answer.h"
#include "ctl/cancel.h"
#include "ctl/failure.h"
#include "ctl/output.h"
#include "ctl/progress.h"
#include "proto/control.h"

static int send_request(const struct request *request, struct connection *connection,
                        struct error *error)
{
	struct buffer packed = { 0 };
	params_pack_request(&packed, ++connection->last_request_id, request->method,
	                    &request->params);
	int r = packed.size > CONTROL_MAX_REQUEST
	                ? error_set(error, FAILURE_OTHER,
	                            "The request is larger than the daemon's limit of %zu MiB",
	                            CONTROL_MAX_REQUEST / MIB)
	                : connection_send(connection, (const char *)packed.data, packed.size,
	                                  request->file, error);
	buffer_done(&packed);
	return r;
}

/* The fields of `message` if it is of that type, else NULL. */
static const msgpack_object *fields_of(const msgpack_object *message,
                                       enum control_message_type type, uint32_t n_fields)
{
	if (message->type != MSGPACK_OBJECT_ARRAY || message->via.array.size != n_fields)
		return NULL;
	const msgpack_object *fields = message->via.array.ptr;
	bool matches = fields->type == MSGPACK_OBJECT_POSITIVE_INTEGER && fields->via.u64 == type;
	return matches ? fields : NULL;
}

static int take_response(const msgpack_object *failure, struct error *error)
{
	if (failure->type == MSGPACK_OBJECT_NIL)
		return 0;
	const msgpack_object *code = control_get(failure, "code", MSGPACK_OBJECT_STR);
	const msgpack_object *message = control_get(failure, "message", MSGPACK_OBJECT_STR);
	if (!code || !message)
		return connection_reject_message(error);
	int r = FAILURE_OTHER;
	if (control_string_is(code, "usage"))
		r = FAILURE_USAGE;
	else if (control_string_is(code, "cancelled"))
		r = FAILURE_CANCELLED;
	return error_set(error, r, "%.*s", (int)message->via.str.size, message->via.str.ptr);
}

static bool take_notification(struct answer *answer, const msgpack_object *message)
{
	const msgpack_object *fields = fields_of(message, CONTROL_NOTIFICATION, 3);
	if (!fields || fields[2].type != MSGPACK_OBJECT_ARRAY)
		return false;
	const msgpack_object_array *params = &fields[2].via.array;
	return answer_take(answer, &fields[1], params->size > 0 ? params->ptr : NULL);
}

/* Only one request is ever outstanding, so every message belongs to it. */
static int receive_answer(struct answer *answer, struct connection *connection, struct error *error)
{
	for (;;) {
		const msgpack_object *message = connection_receive(connection, error);
		if (!message)
			return error->code;
		const msgpack_object *response = fields_of(message, CONTROL_RESPONSE, 4);
		if (response)
			return take_response(&response[2], error);
		if (!take_notification(answer, message))
			return connection_reject_message(error);
		output_flush();
	}
}

int request_run(struct request *request, struct connection *connection, struct error *error)
{
	progress_start();
	int r = send_request(request, connection, error);
	params_done(&request->params);
	if (r < 0)
		return r;

	struct answer answer = { .format = request->format,
		                 .format_state = request->format_state,
		                 .is_stream = request->is_stream,
		                 .is_report = request->is_report };
	cancel_arm(connection->fd, connection->last_request_id);
	r = receive_answer(&answer, connection, error);
	answer_finish(&answer);
	cancel_disarm();
	if (cancel_requested() && isatty(STDERR_FILENO))
		fputc('\n', stderr); /* leave the line where the terminal echoed ^C */
	return r;
}
