#include "pipeline/base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(struct bytes bytes)
{
	return XXH3_64bits(bytes.at, bytes_size(bytes));
}
