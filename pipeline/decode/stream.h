/* The pipeline's front door: the bytes of one input go in, however they are cut up, and batches of
 * facts come out. It does no I/O and never reads the store.
 *
 *   decompressor -> framer -> compressed packets -> splitter -> trace -> stages -> sink
 */
#pragma once

#include "pipeline/base/error.h"
#include "pipeline/model/batch.h"

struct stream *stream_new(struct sink *sink);
void stream_free(struct stream *stream);

/* Where to put the next `size` bytes of input. Feeding them from there saves a copy. */
uint8_t *stream_reserve(struct stream *stream, size_t size);
/* On failure the input cannot be read any further; stream_finish() keeps what came before. */
int stream_feed(struct stream *stream, struct bytes bytes, struct error *error);
/* Hands the sink every whole packet so far. */
void stream_drain(struct stream *stream);
/* Ends the input and drains. Fails if the input held no packet. */
int stream_finish(struct stream *stream, struct error *error);

/* Times are NULL while they are unknown. */
struct stream_status {
	int64_t packets; /* in all of the input's traces */
	int64_t losses;  /* in the present one */
	int64_t latest_ts;
	int64_t latest_unix_ns; /* the same, by the device's wall clock */
	int64_t cpus_reported_until;
};

#define NO_STREAM_STATUS ((struct stream_status){ 0, 0, NULL_INT, NULL_INT, NULL_INT })

struct stream_status stream_status(struct stream *stream);
