/* The host's side of Perfetto's IPC: | length, 4, little-endian | IPCFrame |. */
#pragma once

#include "tests/sim/reader.h"

#define MAX_FRAME_SIZE (128 * KIB)

struct ipc {
	int fd;
	const char *service;
	const char *const *methods; /* a method's id is 1 + its index */
	uint32_t method_count;
	bool closed;
	struct wire received, sending;
};

struct call {
	uint64_t id;
	bool drops_reply;
	uint32_t method;        /* an index into methods */
	struct bytes arguments; /* valid until the next ipc_receive() */
};

enum outcome {
	OUTCOME_MORE, /* success, and another reply follows */
	OUTCOME_DONE,
	OUTCOME_FAILED
};

/* Reads one frame. Returns true for a call of one of the methods, and answers the rest itself. */
bool ipc_receive(struct ipc *ipc, struct call *ret_call);
/* Empties `reply`, which may be NULL. */
void ipc_reply(struct ipc *ipc, const struct call *call, enum outcome outcome, struct wire *reply);
void ipc_done(struct ipc *ipc);
