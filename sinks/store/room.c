#include "sinks/store/room.h"

#include "pipeline/base/memory.h"

#define LEAST_RESERVE ((int64_t)(3 * MIB))
#define MOST_RESERVE ((int64_t)(256 * MIB))
/* More than small commits set aside, so that a live source does not give back and take again. */
#define MOST_HOARDED ((int64_t)(10 * MIB))

int64_t room_reserve(int64_t used)
{
	return MIN(MAX(used / 16, LEAST_RESERVE), MOST_RESERVE);
}

void room_forget(struct room *room)
{
	room->used = environment_used(room->environment);
	room->fresh = (struct fresh_space){ 0 };
	room->has_counted_free = false;
}

static int64_t below_cap(const struct room *room)
{
	return room->max_size ? room->max_size - room->used : INT64_MAX;
}

bool room_is_plentiful(struct room *room, int64_t size)
{
	int64_t wanted = size + room_reserve(room->used);
	if (room->fresh.size < wanted)
		room->fresh = environment_reserve(room->environment, wanted);
	return room->fresh.is_certain && MIN(room->fresh.size, below_cap(room)) >= wanted;
}

int64_t room_for(struct room *room, enum claim claim)
{
	static const int64_t eighths_left[] = {
		[CLAIM_SWEEP] = 2, [CLAIM_LAST_WORDS] = 3, [CLAIM_SOURCE] = 8
	};
	if (claim == CLAIM_UPKEEP)
		return INT64_MAX;
	if (!room->has_counted_free)
		room->free = environment_free_space(room->environment);
	room->has_counted_free = true;
	int64_t size = room->fresh.size + room->free.now;
	if (claim == CLAIM_SOURCE)
		size = MIN(size, below_cap(room));
	return size - room_reserve(room->used) / 8 * eighths_left[claim];
}

void room_give_back(struct room *room)
{
	if (environment_spare_reserve(room->environment) <=
	            room_reserve(room->used) + MOST_HOARDED ||
	    !environment_release_reserve(room->environment))
		return;
	room_forget(room);
	room_is_plentiful(room, 0);
}

enum shortage room_shortage(struct room *room, int64_t size)
{
	room_is_plentiful(room, size);
	int64_t missing = size - room_for(room, CLAIM_SOURCE);
	if (missing <= 0)
		return SHORT_OF_NOTHING;
	if (below_cap(room) < size + room_reserve(room->used))
		return SHORT_OF_CAP;
	if (missing <= room->free.after_a_commit + room->free.after_readers)
		return SHORT_FOR_READERS;
	return room->fresh.is_capped ? SHORT_OF_CAP : SHORT_OF_DISK;
}

const char *shortage_name(enum shortage shortage)
{
	static const char *const names[] = { [SHORT_OF_DISK] = "disk full",
		                             [SHORT_OF_CAP] = "store at --max-size",
		                             [SHORT_FOR_READERS] = "store held by a long read" };
	return names[shortage];
}
