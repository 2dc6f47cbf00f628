#include "pipeline/decode/decompress.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define GZIP_OR_ZLIB_HEADER (MAX_WBITS + 32)

enum codec codec_detect(struct bytes start)
{
	if (bytes_start_with(start, "\x1f\x8b\x08"))
		return CODEC_DEFLATE;
	uint32_t magic = 0;
	bytes_take_copy(&start, &magic, sizeof(magic));
	if (magic == ZSTD_MAGICNUMBER ||
	    (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
		return CODEC_ZSTD;
	return CODEC_NONE;
}

void decompressor_start(struct decompressor *decompressor, enum codec codec)
{
	decompressor->codec = codec;
	if (codec == CODEC_ZSTD) {
		if (!decompressor->zstd)
			decompressor->zstd = or_die(ZSTD_createDCtx());
		ZSTD_DCtx_reset(decompressor->zstd, ZSTD_reset_session_only);
	} else if (decompressor->zlib) {
		inflateReset(decompressor->zlib);
	} else {
		decompressor->zlib = xcalloc(1, sizeof(z_stream));
		inflateInit2(decompressor->zlib, GZIP_OR_ZLIB_HEADER);
	}
}

static const char *step_zstd(struct decompressor *decompressor, struct bytes *input,
                             struct buffer *output, size_t room)
{
	ZSTD_inBuffer in = { input->at, bytes_size(*input), 0 };
	ZSTD_outBuffer out = { buffer_reserve(output, room), room, 0 };
	size_t result = ZSTD_decompressStream(decompressor->zstd, &out, &in);
	input->at += in.pos;
	output->size += out.pos;
	if (result == 0)
		decompressor->codec = CODEC_NONE;
	return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *step_zlib(struct decompressor *decompressor, struct bytes *input,
                             struct buffer *output, size_t room)
{
	z_stream *zlib = decompressor->zlib;
	zlib->next_in = input->at;
	zlib->avail_in = (uInt)bytes_size(*input);
	zlib->next_out = buffer_reserve(output, room);
	zlib->avail_out = (uInt)room;
	int result = inflate(zlib, Z_NO_FLUSH);
	input->at = zlib->next_in;
	output->size += room - zlib->avail_out;
	if (result == Z_STREAM_END)
		decompressor->codec = CODEC_NONE;
	else if (result != Z_OK && result != Z_BUF_ERROR)
		return zlib->msg ? zlib->msg : zError(result);
	return NULL;
}

const char *decompressor_step(struct decompressor *decompressor, struct bytes *input,
                              struct buffer *output, size_t room)
{
	if (decompressor->codec == CODEC_ZSTD)
		return step_zstd(decompressor, input, output, room);
	return step_zlib(decompressor, input, output, room);
}

void decompressor_done(struct decompressor *decompressor)
{
	if (decompressor->zlib)
		inflateEnd(decompressor->zlib);
	free(decompressor->zlib);
	ZSTD_freeDCtx(decompressor->zstd);
	*decompressor = (struct decompressor){ 0 };
}
