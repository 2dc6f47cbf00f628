#include "sinks/store/planes.h"

#define ZSTD_STATIC_LINKING_ONLY /* for the name of one parameter */
#include <zstd.h>

#define SMALLEST_COMPRESSED 24

void packer_done(struct packer *packer)
{
	ZSTD_freeCCtx(packer->compressor);
	ZSTD_freeDCtx(packer->decompressor);
	arena_done(&packer->scratch);
	*packer = (struct packer){ 0 };
}

void pack_bytes(struct packer *packer, struct bytes bytes, struct buffer *packed)
{
	if (!packer->compressor) {
		packer->compressor = or_die(ZSTD_createCCtx());
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, 1);
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_contentSizeFlag, 0);
		/* In a plane, short matches are mostly chance, and cost more time than they save
		 * space. */
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_minMatch, 7);
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_targetLength, 16);
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_literalCompressionMode,
		                       ZSTD_ps_enable);
	}
	size_t size = bytes_size(bytes);
	if (size >= SMALLEST_COMPRESSED) {
		size_t room = ZSTD_compressBound(size);
		uint8_t *frame = buffer_reserve(packed, VARINT_MAX_SIZE + room) + VARINT_MAX_SIZE;
		size_t compressed = ZSTD_compress2(packer->compressor, frame, room, bytes.at, size);
		if (!ZSTD_isError(compressed) && compressed < size) {
			buffer_put_varint(packed, compressed);
			memmove(packed->data + packed->size, frame, compressed);
			packed->size += compressed;
			return;
		}
	}
	buffer_put_sized(packed, bytes);
}

const uint8_t *unpack_bytes(struct packer *packer, struct bytes *packed, size_t size,
                            struct arena *arena)
{
	struct bytes stored;
	if (!bytes_take_sized(packed, &stored))
		return NULL;
	if (bytes_size(stored) == size)
		return stored.at;
	if (!packer->decompressor)
		packer->decompressor = or_die(ZSTD_createDCtx());
	uint8_t *bytes = arena_alloc(arena, size);
	size_t got = ZSTD_decompressDCtx(packer->decompressor, bytes, size, stored.at,
	                                 bytes_size(stored));
	return got == size ? bytes : NULL;
}

static size_t put_header(int64_t base, uint64_t bits, struct buffer *packed)
{
	size_t width = bits ? (size_t)(71 - __builtin_clzll(bits)) / 8 : 0;
	buffer_put_varint(packed, zigzag(base));
	buffer_put_varint(packed, width);
	return width;
}

void pack_numbers(struct packer *packer, const int64_t *numbers, size_t count,
                  struct buffer *packed)
{
	int64_t base = count ? numbers[0] : 0;
	int64_t top = base;
	for (size_t i = 0; i < count; i++) {
		base = MIN(base, numbers[i]);
		top = MAX(top, numbers[i]);
	}
	size_t width = put_header(base, (uint64_t)wrapping_sub(top, base), packed);
	uint8_t *restrict plane = arena_alloc(&packer->scratch, count);
	for (size_t byte = 0; byte < width; byte++) {
		for (size_t i = 0; i < count; i++)
			plane[i] = (uint8_t)(((uint64_t)numbers[i] - (uint64_t)base) >> 8 * byte);
		pack_bytes(packer, bytes_of(plane, count), packed);
	}
}

void pack_symbols(struct packer *packer, const uint16_t *symbols, size_t count,
                  struct buffer *packed)
{
	uint16_t bits = 0;
	for (size_t i = 0; i < count; i++)
		bits |= symbols[i];
	size_t width = put_header(0, bits, packed);
	uint8_t *restrict plane = arena_alloc(&packer->scratch, count);
	for (size_t byte = 0; byte < width; byte++) {
		for (size_t i = 0; i < count; i++)
			plane[i] = (uint8_t)(symbols[i] >> 8 * byte);
		pack_bytes(packer, bytes_of(plane, count), packed);
	}
}

bool unpack_planes(struct packer *packer, struct bytes *packed, size_t count, struct arena *arena,
                   struct planes *planes)
{
	uint64_t base;
	uint64_t width;
	if (!bytes_take_varint(packed, &base) || !bytes_take_varint(packed, &width) ||
	    width > ARRAY_SIZE(planes->bytes))
		return false;
	planes->base = unzigzag(base);
	planes->width = width;
	for (size_t byte = 0; byte < width; byte++) {
		planes->bytes[byte] = unpack_bytes(packer, packed, count, arena);
		if (!planes->bytes[byte])
			return false;
	}
	return true;
}

void planes_read(const struct planes *planes, size_t from, size_t count, int64_t *restrict numbers)
{
	for (size_t i = 0; i < count; i++)
		numbers[i] = planes->base;
	for (size_t byte = 0; byte < planes->width; byte++) {
		const uint8_t *restrict plane = planes->bytes[byte] + from;
		for (size_t i = 0; i < count; i++)
			numbers[i] =
				(int64_t)((uint64_t)numbers[i] + ((uint64_t)plane[i] << 8 * byte));
	}
}
