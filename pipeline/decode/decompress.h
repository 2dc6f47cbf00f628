/* Streaming gzip, zlib and zstd behind one interface. */
#pragma once

#include "pipeline/base/bytes.h"

enum codec { CODEC_NONE, CODEC_DEFLATE, CODEC_ZSTD };

#define CODEC_MAGIC_SIZE 4

/* The codec of a file that starts with these bytes. */
enum codec codec_detect(struct bytes start);

/* A zeroed struct is ready for decompressor_start(). */
struct decompressor {
	enum codec codec; /* CODEC_NONE between frames */
	struct z_stream_s *zlib;
	struct ZSTD_DCtx_s *zstd;
};

void decompressor_start(struct decompressor *decompressor, enum codec codec);

/* Consumes input and appends up to `room` bytes, stopping at the end of the frame. Returns NULL, or
 * what is wrong with the input. */
const char *decompressor_step(struct decompressor *decompressor, struct bytes *input,
                              struct buffer *output, size_t room);

void decompressor_done(struct decompressor *decompressor);
