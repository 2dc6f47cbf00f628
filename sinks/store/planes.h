/* Arrays of numbers as byte planes: all the lowest bytes, then all the next, and so on. Each plane
 * has statistics of its own, so each is compressed by itself.
 *
 *   numbers: | base, zigzag varint | width, varint | `width` planes of (number - base) |
 *   plane:    | 0 | its bytes, packed |, or | 1 + n | the low n bits of each byte | the rest |
 *   low bits: for each of 4, 2 and 1 that adds up to n, that many bits of every byte
 *   the rest: | count, varint | `count` gaps, packed | `count` bytes shifted right by n, packed |
 *   packed:  | size, varint | the bytes as they are if that is their size, else a zstd frame |
 *
 * A gap is a byte: how many zeroes come before the listed byte, which may be a zero itself.
 */
#pragma once

#include "pipeline/base/arena.h"
#include "pipeline/base/bytes.h"

/* Contexts and scratch space for one thread. A zeroed struct is ready. */
struct packer {
	bool expects_noise; /* in planes, rather than runs that repeat */
	struct ZSTD_CCtx_s *compressor;
	uint8_t *listed;
	struct ZSTD_DCtx_s *decompressor;
	struct arena scratch;
};

void packer_done(struct packer *packer);

void pack_bytes(struct packer *packer, struct bytes bytes, struct buffer *packed);
/* The result points into `packed` or into the arena; NULL if it is damaged. */
const uint8_t *unpack_bytes(struct packer *packer, struct bytes *packed, size_t size,
                            struct arena *arena);

/* Of fewer than 65536. */
void pack_numbers(struct packer *packer, const int64_t *numbers, size_t count,
                  struct buffer *packed);
/* The same format, for small numbers. */
void pack_symbols(struct packer *packer, const uint16_t *symbols, size_t count,
                  struct buffer *packed);

struct planes {
	int64_t base;
	size_t width;
	const uint8_t *bytes[8];
};

bool unpack_planes(struct packer *packer, struct bytes *packed, size_t count, struct arena *arena,
                   struct planes *planes);
void planes_read(const struct planes *planes, size_t from, size_t count, int64_t *restrict numbers);
