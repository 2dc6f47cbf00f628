#include "sinks/store/planes.h"

#define ZSTD_STATIC_LINKING_ONLY /* for the names of some parameters */
#include <zstd.h>

/* Below this, building the tables of a frame costs too much time for the bytes saved. */
#define SMALLEST_COMPRESSED 256
/* zstd is slow on a plane with only this share of its bytes set, and a list of them is as small. */
#define SPARSE_FRACTION 6
/* A zstd block of one repeated byte takes 4. */
#define MAX_EXPANSION (ZSTD_BLOCKSIZE_MAX / 4)

void packer_done(struct packer *packer)
{
	for (size_t i = 0; i < ARRAY_SIZE(packer->compressors); i++)
		ZSTD_freeCCtx(packer->compressors[i]);
	ZSTD_freeDCtx(packer->decompressor);
	arena_done(&packer->scratch);
	*packer = (struct packer){ 0 };
}

static ZSTD_CCtx *compressor_for(struct packer *packer, bool is_noise)
{
	ZSTD_CCtx **compressor = &packer->compressors[is_noise];
	if (*compressor)
		return *compressor;
	*compressor = or_die(ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(*compressor, ZSTD_c_compressionLevel, 1);
	ZSTD_CCtx_setParameter(*compressor, ZSTD_c_contentSizeFlag, 0);
	ZSTD_CCtx_setParameter(*compressor, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
	/* In a plane, short matches are chance, and cost more time than they save space. In noise
	 * they all are, so the search takes such long strides that only entropy coding is left. */
	ZSTD_CCtx_setParameter(*compressor, ZSTD_c_minMatch, 7);
	ZSTD_CCtx_setParameter(*compressor, ZSTD_c_targetLength, is_noise ? 4096 : 16);
	ZSTD_CCtx_setParameter(*compressor, ZSTD_c_hashLog, is_noise ? ZSTD_HASHLOG_MIN : 0);
	return *compressor;
}

static void pack_with(ZSTD_CCtx *compressor, struct bytes bytes, struct buffer *packed)
{
	size_t size = bytes_size(bytes);
	if (size >= SMALLEST_COMPRESSED) {
		size_t room = ZSTD_compressBound(size);
		uint8_t *frame = buffer_reserve(packed, VARINT_MAX_SIZE + room) + VARINT_MAX_SIZE;
		size_t compressed = ZSTD_compress2(compressor, frame, room, bytes.at, size);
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
	pack_with(compressor_for(packer, false), bytes, packed);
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

/* The index of the first byte from `from` on that is not 0, or `count`. */
static size_t skip_zeroes(const uint8_t *plane, size_t from, size_t count)
{
	for (uint64_t word; from + sizeof(word) <= count; from += sizeof(word)) {
		memcpy(&word, plane + from, sizeof(word));
		if (word)
			return from + (size_t)__builtin_ctzll(word) / 8;
	}
	while (from < count && !plane[from])
		from++;
	return from;
}

/* Whether a sample shows over about 6.5 bits of entropy a byte, from how often its bytes collide.
 */
static bool is_nearly_random(const uint8_t *plane, size_t count)
{
	enum { SAMPLE = 256, EVEN_COLLISIONS = SAMPLE * (SAMPLE - 1) / 2 / 256 };
	uint8_t seen[256] = { 0 };
	size_t collisions = 0;
	for (size_t i = 0; count >= SAMPLE && i < SAMPLE; i++)
		collisions += seen[plane[i * (count / SAMPLE)]]++;
	return collisions < 3 * EVEN_COLLISIONS;
}

static void pack_plane(struct packer *packer, const uint8_t *plane, size_t count,
                       struct buffer *packed)
{
	ZSTD_CCtx *compressor = compressor_for(packer, packer->expects_noise);
	uint16_t n_set = 0;
	for (size_t i = 0; i < count; i++)
		n_set += plane[i] != 0;
	if (n_set > count / SPARSE_FRACTION) {
		buffer_put_varint(packed, 0);
		if (packer->expects_noise && is_nearly_random(plane, count))
			buffer_put_sized(packed, bytes_of(plane, count));
		else
			pack_with(compressor, bytes_of(plane, count), packed);
		return;
	}
	size_t room = n_set + count / UINT8_MAX + 1;
	uint8_t *gaps = arena_alloc(&packer->scratch, room);
	uint8_t *bytes = arena_alloc(&packer->scratch, room);
	size_t listed = 0;
	for (size_t from = 0, at; (at = skip_zeroes(plane, from, count)) < count; from = at + 1) {
		at = MIN(at, from + UINT8_MAX);
		gaps[listed] = (uint8_t)(at - from);
		bytes[listed++] = plane[at];
	}
	buffer_put_varint(packed, listed + 1);
	pack_with(compressor, bytes_of(gaps, listed), packed);
	pack_with(compressor, bytes_of(bytes, listed), packed);
}

static const uint8_t *unpack_plane(struct packer *packer, struct bytes *packed, size_t count,
                                   struct arena *arena)
{
	uint64_t listed;
	if (!bytes_take_varint(packed, &listed) || listed > count + 1)
		return NULL;
	if (listed-- == 0)
		return unpack_bytes(packer, packed, count, arena);
	const uint8_t *gaps = unpack_bytes(packer, packed, listed, &packer->scratch);
	const uint8_t *bytes = gaps ? unpack_bytes(packer, packed, listed, &packer->scratch) : NULL;
	if (!bytes)
		return NULL;
	uint8_t *plane = memset(arena_alloc(arena, count), 0, count);
	for (size_t i = 0, at = 0; i < listed; i++, at++) {
		at += gaps[i];
		if (at >= count)
			return NULL;
		plane[at] = bytes[i];
	}
	return plane;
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
		pack_plane(packer, plane, count, packed);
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
