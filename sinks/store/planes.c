#include "sinks/store/planes.h"

#include <stdlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for the names of some parameters */
#include <zstd.h>

/* Below this, building the tables of a frame costs too much time for the bytes saved. */
#define SMALLEST_COMPRESSED 256
#define MAX_PLANE_SIZE ((size_t)65536)
/* A zstd block of one repeated byte takes 4. */
#define MAX_EXPANSION (ZSTD_BLOCKSIZE_MAX / 4)

void packer_done(struct packer *packer)
{
	ZSTD_freeCCtx(packer->compressor);
	free(packer->listed);
	ZSTD_freeDCtx(packer->decompressor);
	arena_done(&packer->scratch);
	*packer = (struct packer){ 0 };
}

static ZSTD_CCtx *compressor_of(struct packer *packer)
{
	if (packer->compressor)
		return packer->compressor;
	ZSTD_CCtx *compressor = packer->compressor = or_die(ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_contentSizeFlag, 0);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
	/* In a plane, short matches are chance, and cost more time than they save space. */
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, 7);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_targetLength, 16);
	return compressor;
}

static void pack_unless_noise(struct packer *packer, struct bytes bytes, bool is_noise,
                              struct buffer *packed)
{
	size_t size = bytes_size(bytes);
	if (!is_noise && size >= SMALLEST_COMPRESSED) {
		size_t room = ZSTD_compressBound(size);
		uint8_t *frame = buffer_reserve(packed, VARINT_MAX_SIZE + room) + VARINT_MAX_SIZE;
		size_t compressed =
			ZSTD_compress2(compressor_of(packer), frame, room, bytes.at, size);
		if (!ZSTD_isError(compressed) && compressed < size - size / 16) {
			buffer_put_varint(packed, compressed);
			memmove(packed->data + packed->size, frame, compressed);
			packed->size += compressed;
			return;
		}
	}
	buffer_put_sized(packed, bytes);
}

void pack_bytes(struct packer *packer, struct bytes bytes, struct buffer *packed)
{
	pack_unless_noise(packer, bytes, false, packed);
}

const uint8_t *unpack_bytes(struct packer *packer, struct bytes *packed, size_t size,
                            struct arena *arena)
{
	struct bytes stored;
	if (!bytes_take_sized(packed, &stored))
		return NULL;
	if (bytes_size(stored) == size)
		return stored.at;
	if (size / MAX_EXPANSION > bytes_size(stored))
		return NULL;
	if (!packer->decompressor)
		packer->decompressor = or_die(ZSTD_createDCtx());
	uint8_t *bytes = arena_alloc(arena, size);
	size_t got = ZSTD_decompressDCtx(packer->decompressor, bytes, size, stored.at,
	                                 bytes_size(stored));
	return got == size ? bytes : NULL;
}

/* With the bytes that do not fit listed apart, at two bytes each, this many bits take least room.
 */
static unsigned best_bit_count(const uint8_t *plane, size_t count)
{
	enum {
		SAMPLE = 128,
		LISTED_COST = 24 /* more than 16 bits, for the time that they take */
	};
	size_t step = count / SAMPLE | 1;
	unsigned with_length[9] = { 0 };
	for (size_t i = 0; i < count; i += step)
		with_length[31 - __builtin_clz(plane[i] * 2U + 1)]++;
	size_t sampled = howmany(count, step);
	size_t least = 8 * sampled;
	unsigned best = 8;
	for (unsigned bits = 7, listed = with_length[8]; bits < 8; listed += with_length[bits--]) {
		size_t cost = bits * sampled + listed * LISTED_COST;
		if (cost <= least && bits < 7) {
			least = cost;
			best = bits;
		}
	}
	return best;
}

/* Byte i of the result has a field from each 8 / width-th part of the plane, so that both ways are
 * plain loops over bytes, which compilers vectorise. The plane is padded to a multiple of 8. */
ALWAYS_INLINE void pack_bits(const uint8_t *restrict plane, size_t padded, unsigned shift,
                             unsigned width, struct buffer *packed)
{
	unsigned n_parts = 8 / width;
	size_t size = padded / n_parts;
	uint8_t *restrict out = buffer_add(packed, size);
	for (size_t i = 0; i < size; i++) {
		uint8_t byte = 0;
#pragma GCC unroll 8
		for (unsigned part = 0; part < n_parts; part++)
			byte |= (uint8_t)((plane[part * size + i] >> shift & ((1U << width) - 1))
			                  << part * width);
		out[i] = byte;
	}
}

ALWAYS_INLINE bool unpack_bits(struct bytes *packed, size_t padded, unsigned shift, unsigned width,
                               uint8_t *restrict plane)
{
	size_t size = padded / (8 / width);
	struct bytes taken;
	if (!bytes_take(packed, size, &taken))
		return false;
	const uint8_t *restrict in = taken.at;
	for (unsigned part = 0; part < 8 / width; part++)
		for (size_t i = 0; i < size; i++)
			plane[part * size + i] |=
				(uint8_t)((in[i] >> part * width & ((1U << width) - 1)) << shift);
	return true;
}

/* The low bits, and then a list of the bytes that have more. */
VECTORISED static void pack_narrow(struct packer *packer, const uint8_t *plane, size_t count,
                                   unsigned bits, bool is_noise, struct buffer *packed)
{
	size_t padded = roundup(count, 8);
	buffer_put_varint(packed, 1 + bits);
	if (bits & 4)
		pack_bits(plane, padded, 0, 4, packed);
	if (bits & 2)
		pack_bits(plane, padded, bits & 4, 2, packed);
	if (bits & 1)
		pack_bits(plane, padded, bits & 6, 1, packed);

	if (!packer->listed)
		packer->listed = xmalloc(2 * MAX_PLANE_SIZE);
	uint8_t *gaps = packer->listed;
	uint8_t *bytes = packer->listed + MAX_PLANE_SIZE;
	size_t listed = 0;
	uint64_t high = (uint8_t)(0xff << bits) * (UINT64_MAX / 0xff);
	for (size_t word_at = 0, from = 0; word_at < padded; word_at += sizeof(uint64_t)) {
		uint64_t word;
		memcpy(&word, plane + word_at, sizeof(word));
		for (word &= high; unlikely(word);
		     word &= ~((uint64_t)0xff << (__builtin_ctzll(word) & 56))) {
			size_t at = word_at + (size_t)__builtin_ctzll(word) / 8;
			for (; at - from > UINT8_MAX; from += UINT8_MAX + 1) {
				gaps[listed] = UINT8_MAX;
				bytes[listed++] = 0;
			}
			gaps[listed] = (uint8_t)(at - from);
			bytes[listed++] = plane[at] >> bits;
			from = at + 1;
		}
	}
	buffer_put_varint(packed, listed);
	pack_unless_noise(packer, bytes_of(gaps, listed), is_noise, packed);
	pack_unless_noise(packer, bytes_of(bytes, listed), is_noise, packed);
}

/* Entropy coding would save noise another tenth, and take several times as long. */
static void pack_plane(struct packer *packer, uint8_t *plane, size_t count, struct buffer *packed)
{
	bool is_noise = packer->expects_noise || count < SMALLEST_COMPRESSED;
	unsigned bits = best_bit_count(plane, count);
	memset(plane + count, 0, roundup(count, 8) - count);
	if (bits == 0 || (is_noise && bits < 8)) {
		pack_narrow(packer, plane, count, bits, is_noise, packed);
	} else {
		buffer_put_varint(packed, 0);
		pack_unless_noise(packer, bytes_of(plane, count), is_noise, packed);
	}
}

VECTORISED static const uint8_t *unpack_plane(struct packer *packer, struct bytes *packed,
                                              size_t count, struct arena *arena)
{
	uint64_t form;
	if (!bytes_take_varint(packed, &form) || form > 8)
		return NULL;
	if (form == 0)
		return unpack_bytes(packer, packed, count, arena);
	unsigned bits = (unsigned)form - 1;
	size_t padded = roundup(count, 8);
	uint8_t *plane = memset(arena_alloc(arena, padded), 0, padded);
	uint64_t listed;
	if ((bits & 4 && !unpack_bits(packed, padded, 0, 4, plane)) ||
	    (bits & 2 && !unpack_bits(packed, padded, bits & 4, 2, plane)) ||
	    (bits & 1 && !unpack_bits(packed, padded, bits & 6, 1, plane)) ||
	    !bytes_take_varint(packed, &listed) || listed > count)
		return NULL;
	const uint8_t *gaps = unpack_bytes(packer, packed, listed, &packer->scratch);
	const uint8_t *bytes = gaps ? unpack_bytes(packer, packed, listed, &packer->scratch) : NULL;
	for (size_t i = 0, at = 0; bytes && i < listed; i++, at++) {
		at += gaps[i];
		if (at >= count)
			return NULL;
		plane[at] |= (uint8_t)(bytes[i] << bits);
	}
	return bytes ? plane : NULL;
}

static size_t put_header(int64_t base, uint64_t bits, struct buffer *packed)
{
	size_t width = bits ? (size_t)(71 - __builtin_clzll(bits)) / 8 : 0;
	buffer_put_varint(packed, zigzag(base));
	buffer_put_varint(packed, width);
	return width;
}

VECTORISED void pack_numbers(struct packer *packer, const int64_t *numbers, size_t count,
                             struct buffer *packed)
{
	int64_t base = count ? numbers[0] : 0;
	int64_t top = base;
	for (size_t i = 0; i < count; i++) {
		base = MIN(base, numbers[i]);
		top = MAX(top, numbers[i]);
	}
	size_t width = put_header(base, (uint64_t)wrapping_sub(top, base), packed);
	uint8_t *restrict plane = arena_alloc(&packer->scratch, roundup(count, 8));
	for (size_t byte = 0; byte < width; byte++) {
		for (size_t i = 0; i < count; i++)
			plane[i] = (uint8_t)(((uint64_t)numbers[i] - (uint64_t)base) >> 8 * byte);
		pack_plane(packer, plane, count, packed);
	}
}

VECTORISED void pack_symbols(struct packer *packer, const uint16_t *symbols, size_t count,
                             struct buffer *packed)
{
	uint16_t bits = 0;
	for (size_t i = 0; i < count; i++)
		bits |= symbols[i];
	size_t width = put_header(0, bits, packed);
	uint8_t *restrict plane = arena_alloc(&packer->scratch, roundup(count, 8));
	for (size_t byte = 0; byte < width; byte++) {
		for (size_t i = 0; i < count; i++)
			plane[i] = (uint8_t)(symbols[i] >> 8 * byte);
		pack_plane(packer, plane, count, packed);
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
		planes->bytes[byte] = unpack_plane(packer, packed, count, arena);
		if (!planes->bytes[byte])
			return false;
	}
	return true;
}

ALWAYS_INLINE void read_low_planes(const struct planes *planes, size_t width, size_t from,
                                   size_t count, int64_t *restrict numbers)
{
	const struct planes own = *planes;
	for (size_t i = 0; i < count; i++) {
		uint32_t low = 0;
#pragma GCC unroll 4
		for (size_t byte = 0; byte < width; byte++)
			low |= (uint32_t)own.bytes[byte][from + i] << 8 * byte;
		numbers[i] = wrapping_add(own.base, low);
	}
}

VECTORISED void planes_read(const struct planes *planes, size_t from, size_t count,
                            int64_t *restrict numbers)
{
	/* The common widths get loops of their own. */
	if (planes->width == 0)
		read_low_planes(planes, 0, from, count, numbers);
	else if (planes->width == 1)
		read_low_planes(planes, 1, from, count, numbers);
	else if (planes->width == 2)
		read_low_planes(planes, 2, from, count, numbers);
	else if (planes->width == 3)
		read_low_planes(planes, 3, from, count, numbers);
	else
		read_low_planes(planes, 4, from, count, numbers);
	for (size_t byte = 4; byte < planes->width; byte++) {
		const uint8_t *restrict plane = planes->bytes[byte] + from;
		for (size_t i = 0; i < count; i++)
			numbers[i] =
				(int64_t)((uint64_t)numbers[i] + ((uint64_t)plane[i] << 8 * byte));
	}
}
