/* Calls to traced's consumer port, and their replies, which can come in any order. */
#pragma once

#include "daemon/attach/link.h"
#include "proto/consumer.pb-c.h"

enum consumer_method {
	CONSUMER_ENABLE,
	CONSUMER_DISABLE,
	CONSUMER_READ,
	CONSUMER_FREE,
	CONSUMER_FLUSH,
	CONSUMER_QUERY_STATE,
	N_CONSUMER_METHODS
};

/* One call of each method can be outstanding. */
struct consumer {
	struct link link;
	/* Called for each piece of each reply. The body lasts as long as the call. */
	void (*on_reply)(struct consumer *consumer, enum consumer_method method, bool succeeded,
	                 struct bytes body, struct error *error);

	uint32_t service_id;
	uint32_t method_ids[N_CONSUMER_METHODS]; /* 0 if this traced lacks the method */
	uint64_t pending[N_CONSUMER_METHODS];    /* the request's id, or 0 */
	uint64_t last_request;
};

/* Once the link is connected. Only CONSUMER_QUERY_STATE may be lacking afterwards. */
int consumer_bind(struct consumer *consumer, struct error *error);

/* These do nothing once the error is set. The arguments may be NULL. */
int consumer_send(struct consumer *consumer, enum consumer_method method,
                  const ProtobufCMessage *arguments, struct error *error);
/* Waits for one frame, and hands it to on_reply. */
int consumer_receive(struct consumer *consumer, struct error *error);
/* Sends a call without arguments, and receives until its reply is whole. */
int consumer_call(struct consumer *consumer, enum consumer_method method, struct error *error);

/* Says that the peer does not speak the protocol. */
int consumer_fail_malformed(struct error *error);
