#include "daemon/attach/consumer.h"

#include <errno.h>

#include "daemon/attach/messages.h"

/* Eight times what traced sends. */
#define MAX_FRAME_SIZE MIB

static const char *const method_names[N_CONSUMER_METHODS] = {
	[CONSUMER_ENABLE] = "EnableTracing", [CONSUMER_DISABLE] = "DisableTracing",
	[CONSUMER_READ] = "ReadBuffers",     [CONSUMER_FREE] = "FreeBuffers",
	[CONSUMER_FLUSH] = "Flush",          [CONSUMER_QUERY_STATE] = "QueryServiceState",
};

int consumer_fail_malformed(struct error *error)
{
	return error_set(error, -EPROTO,
	                 "what answered does not speak traced's consumer protocol. Check the "
	                 "address; a plain trace stream goes to `ingest -` or `gtraced --listen`");
}

static int send_frame(struct consumer *consumer, Consumer__Frame *frame, struct error *error)
{
	frame->has_request = true;
	frame->request = ++consumer->last_request;
	uint32_t size = (uint32_t)consumer__frame__get_packed_size(frame);
	struct buffer out = { 0 };
	buffer_append(&out, &size, sizeof(size));
	buffer_put_message(&out, &frame->base);
	link_send(&consumer->link, buffer_bytes(&out), error);
	buffer_done(&out);
	return error->code;
}

static Consumer__Frame *receive_frame(struct link *link, struct error *error)
{
	uint32_t size;
	if (error->code < 0 || link_receive(link, sizeof(size), error) < 0)
		return NULL;
	memcpy(&size, link->input.data, sizeof(size));
	if (size > MAX_FRAME_SIZE)
		consumer_fail_malformed(error);
	if (error->code < 0 || link_receive(link, sizeof(size) + size, error) < 0)
		return NULL;
	Consumer__Frame *frame =
		consumer__frame__unpack(NULL, size, link->input.data + sizeof(size));
	buffer_drop_front(&link->input, sizeof(size) + size);
	if (!frame)
		consumer_fail_malformed(error);
	return frame;
}

static void learn_methods(struct consumer *consumer, const Consumer__Frame__Bound *bound,
                          struct error *error)
{
	consumer->service_id = bound->service_id;
	for (size_t method = 0; method < N_CONSUMER_METHODS; method++) {
		for (size_t i = 0; i < bound->n_methods; i++)
			if (bound->methods[i]->name &&
			    strcmp(bound->methods[i]->name, method_names[method]) == 0)
				consumer->method_ids[method] = bound->methods[i]->id;
		if (!consumer->method_ids[method] && method != CONSUMER_QUERY_STATE)
			error_set(error, -EPROTO, "this traced has no %s method. Use a newer one",
			          method_names[method]);
	}
}

int consumer_bind(struct consumer *consumer, struct error *error)
{
	Consumer__Frame__Bind bind = CONSUMER__FRAME__BIND__INIT;
	Consumer__Frame request = CONSUMER__FRAME__INIT;
	bind.service = "ConsumerPort";
	request.bind = &bind;
	send_frame(consumer, &request, error);
	Consumer__Frame *frame = receive_frame(&consumer->link, error);
	if (!frame)
		return error->code;
	if (!frame->bound)
		consumer_fail_malformed(error);
	else if (!frame->bound->success)
		error_set(error, -EPROTO,
		          "this socket has no consumer port, so it is probably traced's producer "
		          "socket. Attach to the consumer socket");
	else
		learn_methods(consumer, frame->bound, error);
	consumer__frame__free_unpacked(frame, NULL);
	return error->code;
}

int consumer_send(struct consumer *consumer, enum consumer_method method,
                  const ProtobufCMessage *arguments, struct error *error)
{
	if (error->code < 0)
		return error->code;
	struct buffer packed = { 0 };
	if (arguments)
		buffer_put_message(&packed, arguments);
	Consumer__Frame__Call call = CONSUMER__FRAME__CALL__INIT;
	call.has_service_id = call.has_method_id = call.has_arguments = true;
	call.service_id = consumer->service_id;
	call.method_id = consumer->method_ids[method];
	call.arguments = binary_of(buffer_bytes(&packed));
	Consumer__Frame frame = CONSUMER__FRAME__INIT;
	frame.call = &call;
	send_frame(consumer, &frame, error);
	consumer->pending[method] = frame.request;
	buffer_done(&packed);
	return error->code;
}

static void dispatch(struct consumer *consumer, const Consumer__Frame *frame, struct error *error)
{
	enum consumer_method method = 0;
	while (method < N_CONSUMER_METHODS && consumer->pending[method] != frame->request)
		method++;
	if (frame->refusal) {
		error_set(error, -EPROTO, "traced refused a request: %.300s",
		          frame->refusal->reason ? frame->refusal->reason : "it gave no reason");
	} else if (!frame->reply || !frame->request) {
		consumer_fail_malformed(error);
	} else if (method < N_CONSUMER_METHODS) { /* else a later call has replaced it */
		if (!frame->reply->has_more)
			consumer->pending[method] = 0;
		consumer->on_reply(consumer, method, frame->reply->success,
		                   binary_bytes(frame->reply->body), error);
	}
}

int consumer_receive(struct consumer *consumer, struct error *error)
{
	Consumer__Frame *frame = receive_frame(&consumer->link, error);
	if (frame) {
		dispatch(consumer, frame, error);
		consumer__frame__free_unpacked(frame, NULL);
	}
	return error->code;
}

int consumer_call(struct consumer *consumer, enum consumer_method method, struct error *error)
{
	consumer_send(consumer, method, NULL, error);
	while (error->code == 0 && consumer->pending[method])
		consumer_receive(consumer, error);
	return error->code;
}
