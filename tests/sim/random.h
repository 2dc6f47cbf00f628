/* Seeded random numbers. Each part of the phone has its own stream of them. */
#pragma once

#include <math.h>

#include "tests/sim/base.h"

struct random {
	uint64_t state;
};

/* SplitMix64. */
static inline uint64_t random_next(struct random *random)
{
	uint64_t value = random->state += UINT64_C(0x9e3779b97f4a7c15);
	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}

static inline struct random random_fork(struct random *parent)
{
	return (struct random){ random_next(parent) };
}

static inline uint32_t random_below(struct random *random, uint64_t bound)
{
	return (uint32_t)(((random_next(random) >> 32) * bound) >> 32);
}

/* Both ends are included, and are less than 2^32 apart. */
static inline int64_t random_between(struct random *random, int64_t low, int64_t high)
{
	return low + random_below(random, (uint64_t)(high - low + 1));
}

static inline bool random_percent(struct random *random, uint32_t percent)
{
	return random_below(random, 100) < percent;
}

static inline bool random_one_in(struct random *random, uint32_t count)
{
	return random_below(random, count) == 0;
}

static inline double random_fraction(struct random *random)
{
	return (double)(random_next(random) >> 11) * 0x1p-53;
}

/* A positive, roughly log-normal value whose standard deviation is `octaves` doublings: the shape
 * of most durations and sizes on a real device. */
static inline int64_t random_around(struct random *random, int64_t median, float octaves)
{
	uint64_t bits = random_next(random);
	uint64_t sum =
		(bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
	float normal = ((float)sum - 131070.0F) / 37837.0F;
	return 1 + (int64_t)((double)median * exp2f(normal * octaves));
}

/* An index below `count`, with a Zipf-like preference for low ones. */
static inline uint32_t random_skewed(struct random *random, uint32_t count)
{
	const float head = 3; /* flattens the first few ranks */
	float rank =
		head * powf(((float)count + head) / head, (float)random_fraction(random)) - head;
	return MIN((uint32_t)rank, count - 1);
}

#define RANDOM_PICK(random, array) ((array)[random_below(random, ARRAY_SIZE(array))])
#define RANDOM_PICK_SKEWED(random, array) ((array)[random_skewed(random, ARRAY_SIZE(array))])

/* Looks like a heap address in a 64-bit Android process. */
static inline uint64_t random_pointer(struct random *random)
{
	return UINT64_C(0x7a00000000) + ((uint64_t)random_below(random, 1U << 28) << 4);
}
