#include "tests/sim/ipc.h"

#include <assert.h>
#include <endian.h>

#include "tests/sim/server.h"

enum { SERVICE_ID = 1 };

/* IPCFrame and what it nests */
enum {
	FRAME_REQUEST_ID = 2,
	FRAME_BIND = 3,
	FRAME_BIND_REPLY = 4,
	FRAME_INVOKE = 5,
	FRAME_INVOKE_REPLY = 6,
	FRAME_REQUEST_ERROR = 7,
	BIND_SERVICE_NAME = 1,
	BOUND_SUCCESS = 1,
	BOUND_SERVICE_ID = 2,
	BOUND_METHODS = 3,
	BOUND_METHOD_ID = 1,
	BOUND_METHOD_NAME = 2,
	INVOKE_SERVICE_ID = 1,
	INVOKE_METHOD_ID = 2,
	INVOKE_ARGUMENTS = 3,
	INVOKE_DROP_REPLY = 4,
	REPLY_SUCCESS = 1,
	REPLY_HAS_MORE = 2,
	REPLY_MESSAGE = 3,
	REQUEST_ERROR_TEXT = 1,
};

static size_t frame_begin(struct ipc *ipc, uint64_t request_id, uint32_t kind)
{
	uint32_t length = 0;
	ipc->sending.size = 0;
	wire_append(&ipc->sending, &length, sizeof(length));
	wire_varint(&ipc->sending, FRAME_REQUEST_ID, request_id);
	return wire_begin(&ipc->sending, kind);
}

static void frame_send(struct ipc *ipc, size_t message)
{
	struct wire *wire = &ipc->sending;
	wire_end(wire, message);
	assert(wire->size <= MAX_FRAME_SIZE);
	uint32_t length = htole32((uint32_t)(wire->size - sizeof(length)));
	memcpy(wire->data, &length, sizeof(length));
	ipc->closed = ipc->closed || !send_all(ipc->fd, wire->data, wire->size);
}

void ipc_reply(struct ipc *ipc, const struct call *call, enum outcome outcome, struct wire *reply)
{
	if (!call->drops_reply) {
		size_t message = frame_begin(ipc, call->id, FRAME_INVOKE_REPLY);
		wire_varint(&ipc->sending, REPLY_SUCCESS, outcome != OUTCOME_FAILED);
		wire_varint(&ipc->sending, REPLY_HAS_MORE, outcome == OUTCOME_MORE);
		if (reply)
			wire_bytes(&ipc->sending, REPLY_MESSAGE, reply->data, reply->size);
		frame_send(ipc, message);
	}
	if (reply)
		reply->size = 0;
}

static void answer_bind(struct ipc *ipc, uint64_t request_id, struct bytes bind)
{
	struct wire *wire = &ipc->sending;
	size_t message = frame_begin(ipc, request_id, FRAME_BIND_REPLY);
	if (bytes_equal(find_field(bind, BIND_SERVICE_NAME).bytes, ipc->service)) {
		wire_varint(wire, BOUND_SUCCESS, true);
		wire_varint(wire, BOUND_SERVICE_ID, SERVICE_ID);
		for (uint32_t i = 0; i < ipc->method_count; i++) {
			size_t method = wire_begin(wire, BOUND_METHODS);
			wire_varint(wire, BOUND_METHOD_ID, i + 1);
			wire_string(wire, BOUND_METHOD_NAME, ipc->methods[i]);
			wire_end(wire, method);
		}
	}
	frame_send(ipc, message);
}

static bool accept_call(struct ipc *ipc, uint64_t request_id, struct bytes invoke,
                        struct call *ret_call)
{
	uint64_t method = find_field(invoke, INVOKE_METHOD_ID).value - 1;
	*ret_call = (struct call){
		.id = request_id,
		.drops_reply = find_field(invoke, INVOKE_DROP_REPLY).value,
		.method = (uint32_t)method,
		.arguments = find_field(invoke, INVOKE_ARGUMENTS).bytes,
	};
	if (find_field(invoke, INVOKE_SERVICE_ID).value == SERVICE_ID && method < ipc->method_count)
		return true;
	ipc_reply(ipc, ret_call, OUTCOME_FAILED, NULL);
	return false;
}

static bool receive_frame(struct ipc *ipc, struct bytes *ret_frame)
{
	uint32_t length;
	if (!receive_all(ipc->fd, &length, sizeof(length)))
		return false;
	length = le32toh(length);
	if (length > MAX_FRAME_SIZE - sizeof(length))
		return false;
	uint8_t *room = wire_reserve(&ipc->received, length);
	*ret_frame = (struct bytes){ room, length };
	return receive_all(ipc->fd, room, length);
}

bool ipc_receive(struct ipc *ipc, struct call *ret_call)
{
	struct bytes frame;
	if (!receive_frame(ipc, &frame)) {
		ipc->closed = true;
		return false;
	}
	uint64_t request_id = find_field(frame, FRAME_REQUEST_ID).value;
	struct field invoke = find_field(frame, FRAME_INVOKE), bind = find_field(frame, FRAME_BIND);
	if (invoke.number)
		return accept_call(ipc, request_id, invoke.bytes, ret_call);
	if (bind.number) {
		answer_bind(ipc, request_id, bind.bytes);
	} else {
		size_t message = frame_begin(ipc, request_id, FRAME_REQUEST_ERROR);
		wire_string(&ipc->sending, REQUEST_ERROR_TEXT, "unknown request");
		frame_send(ipc, message);
	}
	return false;
}

void ipc_done(struct ipc *ipc)
{
	wire_done(&ipc->received);
	wire_done(&ipc->sending);
}
