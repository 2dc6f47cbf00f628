/* A connection on which every wait has a limit, and can be cut short. For one thread. */
#pragma once

#include "pipeline/base/bytes.h"
#include "pipeline/base/error.h"

struct link {
	int socket;          /* -1 until it is connected */
	int stop_fd;         /* readable once the link should end */
	int64_t patience_ns; /* how long the peer may be silent when it owes an answer */
	int64_t grace_ns;    /* how long the link may still be used after the stop */
	int64_t stopped_at;  /* 0 until the stop is seen */
	const char *peer;    /* what errors call the other end */
	struct buffer input; /* received and not yet used */
	size_t n_received;   /* from this peer */
};

/* The error's message is the bare cause, for the caller to add the remedy. */
int link_connect(struct link *link, const char *address, struct error *error);
void link_close(struct link *link);

int link_send(struct link *link, struct bytes bytes, struct error *error);
/* Waits until the input holds `size` bytes. Fails with -ECONNRESET if the peer closes, -ETIMEDOUT
 * if it stalls and -ECANCELED when the grace is over. */
int link_receive(struct link *link, size_t size, struct error *error);
/* Whether there is input before that monotonic time. The stop ends one such wait early. */
bool link_has_input(struct link *link, int64_t deadline);
