#include "sinks/store/spill_filter.h"

#include "pipeline/base/hash.h"

struct newest_filter {
	int64_t view, ledger, last_segment;
	struct spill_filter *filter;
};
MAP_SHAPE(newest_filter, 3);

struct checked_filter {
	int64_t key_hash;
};
MAP_SHAPE(checked_filter, 1);

/* All of a key's bits are in one word, so a test is one read. */
static uint64_t bits_of(uint64_t hash)
{
	uint64_t bits = 0;
	for (unsigned shift = 0; shift < 30; shift += 6)
		bits |= UINT64_C(1) << (hash >> shift & 63);
	return bits;
}

static uint64_t word_at(const uint8_t *words, size_t index)
{
	uint64_t word;
	memcpy(&word, words + index * sizeof(word), sizeof(word));
	return word;
}

uint8_t *spill_filter_begin(const struct spill_filter *filter, struct buffer *packed)
{
	size_t size = filter->n_words * sizeof(uint64_t);
	buffer_put_varint(packed, (uint64_t)filter->first_segment);
	buffer_put_varint(packed, filter->n_chunks);
	uint8_t *words = memset(buffer_reserve(packed, size), 0, size);
	packed->size += size;
	return words;
}

void spill_filter_add(uint8_t *words, size_t n_words, uint64_t hash)
{
	size_t index = hash_range(hash, n_words);
	uint64_t word = word_at(words, index) | bits_of(hash);
	memcpy(words + index * sizeof(word), &word, sizeof(word));
}

bool spill_filter_unpack(const struct record *record, struct spill_filter *filter)
{
	struct bytes packed = record->value;
	uint64_t first = 0;
	uint64_t n_chunks = 0;
	int64_t segment = key_field(&record->key, 1, 4);
	if (!bytes_take_varint(&packed, &first) || first > (uint64_t)segment ||
	    !bytes_take_varint(&packed, &n_chunks) || bytes_size(packed) < sizeof(uint64_t))
		return false;
	*filter = (struct spill_filter){ .first_segment = (int64_t)first,
		                         .segment = segment,
		                         .tier = key_field(&record->key, 0, 1),
		                         .n_chunks = n_chunks,
		                         .words = packed.at,
		                         .n_words = bytes_size(packed) / sizeof(uint64_t) };
	return true;
}

/* A sweep loads them again after each spill, and checking them every time would be quadratic. */
static bool check_once(struct snapshot *snapshot, struct record *record)
{
	struct map *checked = &snapshot->checked_spill_filters;
	size_t count = checked->count;
	checked->shape = &checked_filter_shape;
	map_get(checked, KEY((int64_t)hash_bytes(key_bytes(&record->key))));
	return checked->count == count || txn_get(&snapshot->derived, record->key, &record->value);
}

/* A filter is stored straight after the newest of those that it stands for. */
static struct spill_filter *load_before(const struct spills *spills, int64_t segment, int64_t tier)
{
	struct snapshot *snapshot = spills->snapshot;
	struct spill_filter *filter = arena_alloc(&snapshot->spill_filters, sizeof(*filter));
	struct record record;
	*filter = (struct spill_filter){ .segment = -1 };
	if (txn_seek_back_unchecked(&snapshot->derived, spill_filter_key(spills, segment, tier),
	                            spills_prefix(spills, RECORD_SPILL_FILTER).size, &record) &&
	    check_once(snapshot, &record) && !spill_filter_unpack(&record, filter))
		txn_damaged(&snapshot->derived, "a ledger's filter");
	return filter;
}

struct spill_filter *spill_filter_newest(const struct spills *spills)
{
	struct map *known = &spills->snapshot->newest_spill_filters;
	const int64_t key[] = { spills->view, (int64_t)spills->ledger, spills->last_segment };
	known->shape = &newest_filter_shape;
	struct newest_filter *newest = map_find(known, key);
	if (!newest) {
		newest = map_get(known, key);
		newest->filter = load_before(spills, spills->last_segment + 1, 0);
	}
	return newest->filter;
}

struct spill_filter *spill_filter_older(const struct spills *spills, struct spill_filter *filter)
{
	if (unlikely(!filter->older))
		filter->older = load_before(spills, filter->first_segment, 0);
	return filter->older;
}

bool spill_filters_search(const struct spills *spills, uint64_t hash, int64_t after,
                          bool (*try_spill)(void *context, const struct spill_filter *filter),
                          void *context)
{
	uint64_t bits = bits_of(hash);
	struct spill_filter *filter = spill_filter_newest(spills);
	while (filter->segment > after) {
		bool may_have =
			(word_at(filter->words, hash_range(hash, filter->n_words)) & bits) == bits;
		if (unlikely(may_have && filter->tier > 0)) {
			/* Past its oldest part, the search comes to what is older than itself. */
			if (!filter->newest_part)
				filter->newest_part =
					load_before(spills, filter->segment, filter->tier);
			filter = filter->newest_part;
		} else if (unlikely(may_have) && try_spill(context, filter)) {
			return true;
		} else {
			filter = spill_filter_older(spills, filter);
		}
	}
	return false;
}
