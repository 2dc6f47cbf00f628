/* Packs integers, and maps whose rows are nothing but integers, for a memo. */
#pragma once

#include "pipeline/base/map.h"

void number_pack(struct buffer *packed, int64_t number);
bool number_unpack(struct bytes *packed, int64_t *number);

/* | count | in key order, each cell less the one above it | */
void numbers_pack(const struct map *map, struct buffer *packed);
bool numbers_unpack(struct map *map, struct bytes *packed);
