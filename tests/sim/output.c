#include "tests/sim/output.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "tests/sim/service.h"

#define BATCH_SIZE (384 * KIB)

enum { DEFLATE_LEVEL = 6, ZSTD_LEVEL = 3 };

static void deflate_batch(struct output *output)
{
	uLongf size = compressBound(output->batch.size);
	uint8_t *room = wire_reserve(&output->compressed, size);
	if (compress2(room, &size, output->batch.data, output->batch.size, DEFLATE_LEVEL) != Z_OK)
		die("cannot deflate");
	output->compressed.size = size;
}

static void zstd_batch(struct output *output)
{
	size_t size = ZSTD_compressBound(output->batch.size);
	uint8_t *room = wire_reserve(&output->compressed, size);
	size = ZSTD_compress(room, size, output->batch.data, output->batch.size, ZSTD_LEVEL);
	if (ZSTD_isError(size))
		die("cannot compress: %s", ZSTD_getErrorName(size));
	output->compressed.size = size;
}

/* Replaces the batch with one packet that holds it. */
static void compress_batch(struct output *output)
{
	bool is_zstd = output->compression == COMPRESSION_ZSTD;
	if (is_zstd)
		zstd_batch(output);
	else
		deflate_batch(output);
	output->batch.size = 0;
	size_t packet = wire_begin(&output->batch, TRACE_PACKET);
	wire_bytes(&output->batch, is_zstd ? PACKET_ZSTD_PACKETS : PACKET_DEFLATE_PACKETS,
	           output->compressed.data, output->compressed.size);
	wire_end(&output->batch, packet);
	output->compressed.size = 0;
}

void output_flush(struct output *output)
{
	struct wire *batch = &output->batch;
	if (!batch->size)
		return;
	if (output->compression != COMPRESSION_NONE)
		compress_batch(output);
	size_t packet = wire_begin(batch, TRACE_PACKET);
	service_put_sync_marker(batch);
	wire_end(batch, packet);

	for (size_t offset = 0; offset < batch->size;) {
		ssize_t written = write(output->fd, batch->data + offset, batch->size - offset);
		if (written >= 0)
			offset += (size_t)written;
		else if (errno != EINTR)
			die("cannot write the trace: %s", strerror(errno));
	}
	batch->size = 0;
}

void output_packet(struct output *output, const void *fields, size_t size)
{
	wire_bytes(&output->batch, TRACE_PACKET, fields, size);
	if (output->batch.size >= BATCH_SIZE)
		output_flush(output);
}

void output_done(struct output *output)
{
	wire_done(&output->batch);
	wire_done(&output->compressed);
}
