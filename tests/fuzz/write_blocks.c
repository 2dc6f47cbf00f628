/* Makes seeds for fuzz_block: `write_blocks FOLDER < TRACE` writes a block of each kind of fact. */
#include <unistd.h>

#include "pipeline/decode/stream.h"
#include "sinks/store/block.h"
#include "tests/fuzz/fuzz.h"

static const char *folder;

static void write_block(const struct chunk *chunk, size_t count)
{
	uint8_t kind = (uint8_t)lane_kind(chunk->lane);
	struct packer packer = { 0 };
	struct buffer seed = { 0 };
	buffer_append(&seed, &kind, 1);
	block_pack(&packer, fact_types[kind].shape, chunk->rows, MIN(chunk->count, count), &seed);
	char *path = xasprintf("%s/kind%d-%zu", folder, kind, count);
	FILE *file = fopen(path, "w");
	CHECK(file && fwrite(seed.data, seed.size, 1, file) == 1 && fclose(file) == 0);
	free(path);
	buffer_done(&seed);
	packer_done(&packer);
}

static void write_batch(struct sink *sink, struct batch *batch)
{
	(void)sink;
	for (const struct chunk *chunk = batch->facts; chunk; chunk = chunk->next) {
		write_block(chunk, 5);
		write_block(chunk, 300); /* enough to be compressed */
	}
	batch_free(batch);
}

static struct allowance allowance(struct sink *sink)
{
	(void)sink;
	return (struct allowance){ 16 * MIB, 16 * MIB };
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	folder = argv[1];
	struct error error = { 0 };
	struct sink sink = { .write = write_batch, .allowance = allowance };
	struct stream *stream = stream_new(&sink);
	uint8_t piece[4096];
	for (ssize_t size; (size = read(STDIN_FILENO, piece, sizeof(piece))) > 0;)
		stream_feed(stream, bytes_of(piece, (size_t)size), &error);
	stream_finish(stream, &error);
	stream_free(stream);
	return error.code < 0;
}
