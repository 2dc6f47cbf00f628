/* Hashes. Some are stored, as checksums and as keys, so changing one changes the store's format. */
#pragma once

#include "pipeline/base/bytes.h"

uint64_t hash_bytes(struct bytes bytes);

static inline uint64_t hash_mix(uint64_t hash, int64_t word)
{
	__uint128_t product = (__uint128_t)(hash ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
	product = (__uint128_t)((uint64_t)(product >> 64) ^ (uint64_t)product ^ (uint64_t)word) *
	          0x8bb84b93962eacc9;
	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t hash_words(const int64_t *words, size_t count)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < count; i++)
		hash = hash_mix(hash, words[i]);
	return hash;
}

/* The hash of some integers, as a key that stands for all of them. */
#define HASH_OF(...)                                           \
	((int64_t)hash_words((const int64_t[]){ __VA_ARGS__ }, \
	                     sizeof((const int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t)))
