/* Frames packets as a trace and writes them in batches, which are compressed if asked. Each batch
 * ends with a synchronization marker, outside the compressed packet. */
#pragma once

#include "tests/sim/wire.h"

enum compression { COMPRESSION_NONE, COMPRESSION_DEFLATE, COMPRESSION_ZSTD };

struct output {
	int fd;
	enum compression compression;
	struct wire batch;
	struct wire compressed;
};

void output_packet(struct output *output, const void *fields, size_t size);
void output_flush(struct output *output);
/* Leaves the descriptor open. */
void output_done(struct output *output);
