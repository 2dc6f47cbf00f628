/* The store is one LMDB database. A key is | session, 4 | type, 1 | and then the fields below, all
 * big-endian so that byte order is numeric order. Every value ends with a 4-byte checksum.
 *
 * Session 0 is the catalog:
 *   FORMAT                                  the format's version
 *   LAST_ID                                 the highest id that a session has had
 *   SESSION     id, 4                       a packed session_record
 *   MEMO        kind, 1; key, 8             what the daemon must remember across restarts
 * What the pipeline wrote:
 *   BLOCK       lane, 4; last ts, ordinal, 8 each    facts; a lane's blocks never overlap
 *   LANE        lane, 4                     a lane_span of all its facts
 *   RUN         lane, 4; last ordinal, 8    a lane_span of the facts that arrived together
 *   SHEET       sheet, 1                    its rows
 *   DEFINITION  key, 8                      what a pending text stands for
 *   RAW         offset, 8; size, 4          a zstd frame of the input's own bytes
 *   COVERAGE                                a struct coverage: a hash of the input so far
 * What tells retention the age of that:
 *   ARRIVAL     input bytes, 8              a struct arrival
 *   DEFINED     ts, key, 8 each             nothing; no later fact needs that definition
 * What sweeps derived from that (as are the blocks and runs of DERIVED_KINDS):
 *   SWEPT                                   how far they went, and which facts they had seen
 *   SEGMENT     view, 1; segment, 4         a struct segment
 *   CHECKPOINT  view, 1; segment, 4         the ledgers at its end
 *   TALLIES     view, 1; segment, 4         each of its tallies, sized
 *   JOURNAL     view, 1; segment, 4         the other keys that it wrote, to undo them
 *   PATCHES     view, table, 1 each; page, segment, 4 each    its changes to one page of rows
 *   SPILLED     view, ledger, 1 each; segment, chunk, 4 each    entries, as spill.h draws them
 *   SPILL_FILTER  view, ledger, 1 each; segment, 4; tier, 1    as spill_filter.h draws it
 * What is left of the data that has expired:
 *   HORIZON                                 a struct horizon
 *   PAST        view, 1                     one struct segment that stands for all of it
 *   PAST_STATE  view, 1                     the checkpoint at the horizon
 *   CARRIED     view, table, 1 each; page, 4    rows that live on, as page.c packs them
 * Any value can be split, if the store is too full to have its pages side by side (see txn.c):
 *   PIECE       a hash of its key, 8; number, 4    a page of it
 */
#pragma once

#include "pipeline/base/shape.h"

#define STORE_FORMAT 1
#define CATALOG 0

enum record_type {
	RECORD_FORMAT = 'F',
	RECORD_LAST_ID = 'I',
	RECORD_SESSION = 'S',
	RECORD_MEMO = 'M',
	RECORD_BLOCK = 'B',
	RECORD_LANE = 'L',
	RECORD_RUN = 'R',
	RECORD_SHEET = 'H',
	RECORD_DEFINITION = 'D',
	RECORD_RAW = 'X',
	RECORD_COVERAGE = 'N',
	RECORD_ARRIVAL = 'A',
	RECORD_DEFINED = 'E',
	RECORD_SWEPT = 'w',
	RECORD_SEGMENT = 's',
	RECORD_CHECKPOINT = 'c',
	RECORD_TALLIES = 't',
	RECORD_JOURNAL = 'j',
	RECORD_PATCHES = 'p',
	RECORD_SPILLED = 'e',
	RECORD_SPILL_FILTER = 'f',
	RECORD_HORIZON = 'h',
	RECORD_PAST = 'a',
	RECORD_PAST_STATE = 'k',
	RECORD_CARRIED = 'o',
	RECORD_PIECE = 'P',
};

struct key {
	size_t size;
	uint8_t data[48];
};

struct lane_span {
	int64_t count; /* of the lane's facts, these included */
	int64_t first_ts, last_ts;
};

static inline struct key key_with(struct key key, uint64_t value, size_t size)
{
	for (size_t i = size; i-- > 0;)
		key.data[key.size++] = (uint8_t)(value >> 8 * i);
	return key;
}

static inline struct key session_prefix(uint32_t session)
{
	return key_with((struct key){ 0 }, session, 4);
}

static inline struct key record_key(uint32_t session, enum record_type type)
{
	return key_with(session_prefix(session), type, 1);
}

static inline struct key lane_key(uint32_t session, enum record_type type, uint32_t lane)
{
	return key_with(record_key(session, type), lane, 4);
}

static inline struct key block_key(uint32_t session, uint32_t lane, int64_t ts, int64_t ordinal)
{
	return key_with(key_with(lane_key(session, RECORD_BLOCK, lane), (uint64_t)ts, 8),
	                (uint64_t)ordinal, 8);
}

static inline struct key view_key(uint32_t session, enum record_type type, unsigned view)
{
	return key_with(record_key(session, type), view, 1);
}

static inline struct key segment_key(uint32_t session, enum record_type type, unsigned view,
                                     int64_t segment)
{
	return key_with(view_key(session, type, view), (uint64_t)segment, 4);
}

static inline struct key page_key(uint32_t session, enum record_type type, unsigned view,
                                  unsigned table, int64_t page)
{
	return key_with(key_with(view_key(session, type, view), table, 1), (uint64_t)page, 4);
}

static inline struct key patches_prefix(uint32_t session, unsigned view, unsigned table,
                                        int64_t page)
{
	return page_key(session, RECORD_PATCHES, view, table, page);
}

/* The `size` bytes that end `from_end` bytes before the key does. */
static inline int64_t key_field(const struct key *key, size_t from_end, size_t size)
{
	uint64_t value = 0;
	for (size_t i = key->size - from_end - size; i < key->size - from_end; i++)
		value = value << 8 | key->data[i];
	return (int64_t)value;
}

static inline struct bytes key_bytes(const struct key *key)
{
	return bytes_of(key->data, key->size);
}
