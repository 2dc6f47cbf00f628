/* What a tail knows of a session's facts: which are new, and whose rows it has dealt with. Rows
 * come in any order, so it keeps a bit for each id; to stay small it trades old bits for one bound.
 */
#pragma once

#include "sinks/store/reader.h"

struct tail_memory {
	struct map lanes;
	struct map bitmaps;
	int64_t derived_until; /* the time up to which rows of DERIVED_KINDS count as dealt with */
	int64_t forgotten_until; /* the time up to which forgotten facts count as dealt with */
};

void tail_memory_init(struct tail_memory *memory);
void tail_memory_done(struct tail_memory *memory);

/* Counts the rows of every fact that is stored now as dealt with. */
void tail_memory_ignore_stored(struct tail_memory *memory, struct reader *reader);
/* The earliest time of a fact of those kinds that came since the last call, or INT64_MAX. */
int64_t tail_memory_take_news(struct tail_memory *memory, struct reader *reader, uint32_t kinds);

/* Marks the row as dealt with. Returns false if it already was. */
bool tail_memory_claim(struct tail_memory *memory, int64_t id, int64_t ts);
/* Every row up to `until` must have been claimed since the last news. */
void tail_memory_trim(struct tail_memory *memory, int64_t until);
