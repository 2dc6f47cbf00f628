/* A trace, as far as facts. They must be the same whether it comes whole or in pieces. */
#include "pipeline/base/hash.h"
#include "pipeline/decode/stream.h"
#include "tests/fuzz/fuzz.h"

struct digest {
	struct sink sink;
	int64_t trace;
	uint64_t sum; /* so the order of the facts does not matter */
};

static void add_chunk(struct digest *digest, const struct chunk *chunk)
{
	const struct shape *shape = fact_types[lane_kind(chunk->lane)].shape;
	for (size_t i = 0; i < chunk->count; i++) {
		const union cell *row = chunk->rows + i * shape->n_columns;
		uint64_t hash = (uint64_t)HASH_OF(digest->trace, chunk->lane);
		CHECK(row->integer >= 0);
		for (size_t column = 0; column < shape->n_columns; column++)
			hash = hash_mix(hash, column_is_text(&shape->columns[column])
			                              ? text_hash(row[column].text)
			                              : row[column].integer);
		digest->sum += hash;
	}
}

static void write_batch(struct sink *sink, struct batch *batch)
{
	/* Rechecks depend on when the pipeline is drained. */
	for (const struct chunk *chunk = batch->facts; chunk; chunk = chunk->next)
		if (lane_kind(chunk->lane) < FACT_RECHECK_ALL)
			add_chunk(CONTAINER_OF(sink, struct digest, sink), chunk);
	batch_free(batch);
}

static void next_trace(struct sink *sink)
{
	CONTAINER_OF(sink, struct digest, sink)->trace++;
}

static struct allowance allowance(struct sink *sink)
{
	(void)sink;
	return (struct allowance){ MIB, MIB };
}

/* 0 if the input is refused. */
static uint64_t decode(struct bytes input, size_t piece_size)
{
	struct digest digest = {
		.sink = { .write = write_batch, .next_trace = next_trace, .allowance = allowance }
	};
	struct error error = { 0 };
	struct stream *stream = stream_new(&digest.sink);
	struct bytes piece;
	while (error.code == 0 && bytes_size(input) &&
	       bytes_take(&input, MIN(piece_size, bytes_size(input)), &piece))
		if (stream_feed(stream, piece, &error) == 0)
			stream_drain(stream);
	stream_finish(stream, &error);
	stream_free(stream);
	return error.code < 0 ? 0 : digest.sum;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = bytes_of(data, size);
	CHECK(decode(input, size) == decode(input, size / 16 + 1 + hash_bytes(input) % 32));
	return 0;
}
