/* Buckets of non-negative numbers, 64 to each doubling, so that a bucket's middle is within 0.8% of
 * any number in it. They are stored. */
#pragma once

#include <stdint.h>

#define BUCKET_BITS 12
#define BUCKET_COUNT (1 << BUCKET_BITS)

static inline uint32_t bucket_of(int64_t value)
{
	unsigned shift = 57 - (unsigned)__builtin_clzll((uint64_t)value | 64);
	return shift * 64 + (uint32_t)(value >> shift);
}

static inline int64_t bucket_middle(uint32_t bucket)
{
	unsigned shift = bucket < 128 ? 0 : bucket / 64 - 1;
	return (int64_t)(((uint64_t)(bucket - shift * 64) << shift) + (UINT64_C(1) << shift) / 2);
}
