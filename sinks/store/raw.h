/* A source's own bytes, kept beside its facts in compressed pieces. */
#pragma once

#include "sinks/store/store.h"

/* A zeroed struct is ready. */
struct raw_writer {
	struct buffer piece;
	int64_t offset; /* of the piece in the input */
};

void raw_add(struct raw_writer *writer, struct channel *channel, int64_t offset,
             struct bytes bytes);
void raw_flush(struct raw_writer *writer, struct channel *channel);
void raw_writer_done(struct raw_writer *writer);

/* Calls back with the bytes in order, with no transaction open, until `visit` returns false. */
int raw_read(struct session *session, bool (*visit)(void *context, struct bytes bytes),
             void *context, struct error *error);
