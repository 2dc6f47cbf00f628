/* Which bytes a session was made from. A source hashes its input as it reads, and stores the hash
 * ahead of every batch, so after any crash it covers each byte that a stored fact came from. An
 * input may carry on with a session only if it starts with those bytes. */
#pragma once

#include "sinks/store/store.h"

/* A head that differs settles the matter without reading the rest. */
#define COVERAGE_HEAD_SIZE 1024

/* This is stored. */
struct coverage {
	int64_t size;
	uint64_t hash, head_hash;
	int64_t first_session; /* the id of the input's first trace */
	int64_t trace_start;   /* this session's trace begins after that byte */
	int64_t is_whole;      /* the input ended there */
};

/* False if the session has none, so that it cannot be resumed. */
bool coverage_load(struct session *session, struct coverage *coverage);
void coverage_store(struct channel *channel, const struct coverage *coverage);

/* A zeroed struct has seen no bytes. */
struct input_hash {
	struct XXH3_state_s *state;
	int64_t size;
	uint8_t head[COVERAGE_HEAD_SIZE];
};

void input_hash_add(struct input_hash *hash, struct bytes bytes);
void input_hash_done(struct input_hash *hash);
/* Sets the coverage's size and hashes. */
void input_hash_describe(const struct input_hash *hash, struct coverage *coverage);
/* Whether the bytes so far rule the input out. They must be no more than the coverage's. */
bool input_hash_differs(const struct input_hash *hash, const struct coverage *coverage);

/* From the file's present position, which it leaves alone. False if it is cancelled. */
bool file_starts_with(int fd, const struct coverage *coverage, const atomic_bool *cancelled);
