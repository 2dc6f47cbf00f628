#include "sinks/store/spill.h"

#include <errno.h>
#include <stdlib.h>

#include "pipeline/base/hash.h"
#include "pipeline/base/sort.h"

/* Several to a page of LMDB, and quick to search. */
#define CHUNK_SIZE 640
#define FILTERS_PER_TIER 8
#define MAX_FILTER_WORDS (12 * MIB / sizeof(uint64_t))

struct entry {
	struct bytes whole, key, row;
	bool is_removed;
};

static bool take_entry(struct bytes *chunk, struct entry *entry)
{
	uint64_t head = 0;
	entry->whole = *chunk;
	if (!bytes_take_varint(chunk, &head) || !bytes_take_sized(chunk, &entry->row) ||
	    head / 2 > bytes_size(entry->row))
		return false;
	entry->whole.end = chunk->at;
	entry->key = bytes_of(entry->row.at, head / 2);
	entry->is_removed = head & 1;
	return true;
}

static struct key chunk_key(const struct spills *spills, int64_t segment, size_t chunk)
{
	return key_with(key_with(spills_prefix(spills, RECORD_SPILLED), (uint64_t)segment, 4),
	                chunk, 4);
}

static int64_t segment_of_chunk(const struct record *chunk)
{
	return key_field(&chunk->key, 4, 4);
}

/* Steps through the chunks from that segment's on. Start with a zeroed record. */
static bool next_chunk(const struct spills *spills, int64_t first_segment, struct record *chunk)
{
	struct key from =
		chunk->key.size ? key_with(chunk->key, 0, 1) : chunk_key(spills, first_segment, 0);
	return txn_seek(&spills->snapshot->derived, from,
	                spills_prefix(spills, RECORD_SPILLED).size, chunk) &&
	       segment_of_chunk(chunk) <= spills->last_segment;
}

static void pack_key(const struct shape *shape, const void *row, struct buffer *packed)
{
	packed->size = 0;
	row_pack(&(struct shape){ shape->columns, shape->n_keys, 0 }, row, packed);
}

/* Writing. */

struct writing {
	const struct spills *earlier;
	struct spill_editor editor;
	struct arena entries;
	struct sort_item *items; /* keyed by hash; the values are sized entries */
	size_t count, size;
	struct buffer packed, row;
};

static void add_entry(struct writing *writing, const struct shape *shape, const void *row,
                      bool is_removed)
{
	pack_key(shape, row, &writing->row);
	uint64_t hash = hash_bytes(buffer_bytes(&writing->row));
	writing->packed.size = 0;
	buffer_put_varint(&writing->packed, writing->row.size * 2 + is_removed);
	size_t n_keys = shape->n_keys;
	if (!is_removed)
		row_pack(&(struct shape){ shape->columns + n_keys, shape->n_columns - n_keys, 0 },
		         (const union cell *)row + n_keys, &writing->row);
	buffer_put_sized(&writing->packed, buffer_bytes(&writing->row));
	size_t size = writing->packed.size;
	struct bytes *entry = arena_alloc(&writing->entries, sizeof(*entry) + size);
	*entry = bytes_of(memcpy(entry + 1, writing->packed.data, size), size);
	writing->items[writing->count++] = (struct sort_item){ (int64_t)hash, entry };
	writing->size += size;
}

static void put(struct writing *writing, struct key key)
{
	writing->editor.edit(writing->editor.context, key, buffer_bytes(&writing->packed));
	writing->packed.size = 0;
}

static void write_chunks(struct writing *writing, const struct spill_filter *filter)
{
	size_t count = writing->count;
	struct sort_item *both = xmalloc(2 * count * sizeof(*both));
	for (size_t i = 0; i < count; i++)
		both[i] = (struct sort_item){ (int64_t)hash_range((uint64_t)writing->items[i].key,
			                                          filter->n_chunks),
			                      writing->items[i].value };
	const struct sort_item *sorted = sort_items(both, both + count, count);
	writing->packed.size = 0;
	for (size_t i = 0; i < count; i++) {
		const struct bytes *entry = sorted[i].value;
		buffer_append(&writing->packed, entry->at, bytes_size(*entry));
		if (i + 1 == count || sorted[i + 1].key != sorted[i].key)
			put(writing,
			    chunk_key(writing->earlier, filter->segment, (size_t)sorted[i].key));
	}
	free(both);
}

static void write_filter(struct writing *writing, const struct spill_filter *filter)
{
	uint8_t *words = spill_filter_begin(filter, &writing->packed);
	for (size_t i = 0; i < writing->count; i++)
		spill_filter_add(words, filter->n_words, (uint64_t)writing->items[i].key);
	for (struct record chunk = { 0 };
	     next_chunk(writing->earlier, filter->first_segment, &chunk);)
		for (struct entry entry; take_entry(&chunk.value, &entry);)
			spill_filter_add(words, filter->n_words, hash_bytes(entry.key));
	put(writing, spill_filter_key(writing->earlier, filter->segment, filter->tier));
}

/* Makes it stand for its older neighbours too, if there are enough of its tier. */
static bool widen(const struct spills *earlier, struct spill_filter *filter)
{
	for (size_t i = 1; i < FILTERS_PER_TIER; i++) {
		struct spill_filter *older = filter->older;
		if (older->segment < 0 || older->tier != filter->tier)
			return false;
		filter->first_segment = older->first_segment;
		filter->n_words += older->n_words;
		filter->older = spill_filter_older(earlier, older);
	}
	filter->tier++;
	return filter->n_words <= MAX_FILTER_WORDS;
}

void spill_write(const struct spills *earlier, const struct ledger *ledger, int64_t segment,
                 struct spill_editor editor)
{
	const struct shape *shape = ledger->entries.shape;
	struct writing writing = { .earlier = earlier,
		                   .editor = editor,
		                   .items = xcalloc(ledger->entries.count + ledger->removed.count,
		                                    sizeof(*writing.items)) };
	const int64_t *row;
	MAP_FOREACH(row, &ledger->entries)
		add_entry(&writing, shape, row, false);
	MAP_FOREACH(row, &ledger->removed)
		if (!map_find(&ledger->entries, row))
			add_entry(&writing, shape, row, true);
	struct spill_filter filter = { .first_segment = segment,
		                       .segment = segment,
		                       .n_chunks = howmany(writing.size, CHUNK_SIZE),
		                       .n_words = howmany(writing.count, FILTER_KEYS_PER_WORD),
		                       .older = spill_filter_newest(earlier) };
	write_chunks(&writing, &filter);
	do
		write_filter(&writing, &filter);
	while (widen(earlier, &filter));
	arena_done(&writing.entries);
	free(writing.items);
	buffer_done(&writing.packed);
	buffer_done(&writing.row);
}

/* Reading. */

struct search {
	const struct spills *spills;
	struct bytes key;
	uint64_t hash;
	struct entry *found;
};

static bool search_spill(void *context, const struct spill_filter *filter)
{
	const struct search *search = context;
	struct entry *entry = search->found;
	size_t size = bytes_size(search->key);
	struct bytes chunk;
	if (!txn_get(&search->spills->snapshot->derived,
	             chunk_key(search->spills, filter->segment,
	                       hash_range(search->hash, filter->n_chunks)),
	             &chunk))
		return false;
	while (take_entry(&chunk, entry))
		if (bytes_size(entry->key) == size &&
		    memcmp(entry->key.at, search->key.at, size) == 0)
			return true;
	return false;
}

/* The newest entry with that key, of those spilled after that segment. */
static bool find(const struct spills *spills, struct bytes key, int64_t after, struct entry *found)
{
	struct search search = { spills, key, hash_bytes(key), found };
	return spill_filters_search(spills, search.hash, after, search_spill, &search);
}

static bool unpack(const struct spills *spills, const struct shape *shape,
                   const struct entry *entry, void *row, struct pool *pool)
{
	return !entry->is_removed && (row_unpack(shape, entry->row, row, pool) ||
	                              txn_damaged(&spills->snapshot->derived, "a ledger"));
}

bool spill_recall(const struct spills *spills, const struct shape *shape, void *row,
                  struct pool *pool)
{
	struct buffer *key = &spills->snapshot->spill_key;
	struct entry entry;
	pack_key(shape, row, key);
	return find(spills, buffer_bytes(key), -1, &entry) &&
	       unpack(spills, shape, &entry, row, pool);
}

bool spill_has_changed(const struct spills *spills, const struct shape *shape, const void *row,
                       int64_t segment)
{
	struct buffer *key = &spills->snapshot->spill_key;
	pack_key(shape, row, key);
	return find(spills, buffer_bytes(key), segment, &(struct entry){ 0 });
}

/* Returns false if it is removed or hidden. The pool is emptied now and then. */
static bool unpack_if_current(const struct spills *spills, const struct shape *shape,
                              const struct record *chunk, const struct entry *entry, void *row,
                              struct pool *pool)
{
	struct entry later;
	if (pool_size(pool) > MIB)
		pool_done(pool);
	return !entry->is_removed && !find(spills, entry->key, segment_of_chunk(chunk), &later) &&
	       unpack(spills, shape, entry, row, pool);
}

void spill_visit(const struct spills *spills, const struct shape *shape, int64_t first_segment,
                 void (*visit)(void *context, const void *entry), void *context,
                 const atomic_bool *cancelled)
{
	struct pool pool = { 0 };
	union cell row[SHAPE_MAX_COLUMNS];
	for (struct record chunk = { 0 }; next_chunk(spills, first_segment, &chunk);) {
		for (struct entry entry; take_entry(&chunk.value, &entry);)
			if (unpack_if_current(spills, shape, &chunk, &entry, row, &pool))
				visit(context, row);
		if (*cancelled)
			error_set(spills->snapshot->error, -ECANCELED, "cancelled");
	}
	pool_done(&pool);
}

/* Oldest first, so that a removal outlasts what it hides. */
void spill_purge(const struct spills *spills, const struct shape *shape,
                 bool (*is_dead)(void *context, const struct shape *shape, const void *entry),
                 struct spill_editor editor)
{
	struct txn *txn = &spills->snapshot->derived;
	struct pool pool = { 0 };
	struct buffer kept = { 0 };
	union cell row[SHAPE_MAX_COLUMNS];
	int64_t last_in_use = -1;
	struct spill_filter filter;
	for (struct record record = { 0 };
	     txn_next(txn, spills_prefix(spills, RECORD_SPILL_FILTER), &record) &&
	     spill_filter_unpack(&record, &filter) && filter.segment <= spills->last_segment;) {
		for (struct record chunk = { 0 }; filter.tier == 0 &&
		                                  next_chunk(spills, filter.segment, &chunk) &&
		                                  segment_of_chunk(&chunk) == filter.segment;) {
			size_t size = bytes_size(chunk.value);
			kept.size = 0;
			for (struct entry entry; take_entry(&chunk.value, &entry);)
				if (unpack_if_current(spills, shape, &chunk, &entry, row, &pool) &&
				    !is_dead(editor.context, shape, row))
					buffer_append(&kept, entry.whole.at,
					              bytes_size(entry.whole));
			if (kept.size < size && txn->error->code == 0)
				editor.edit(editor.context, chunk.key, buffer_bytes(&kept));
			if (kept.size > 0)
				last_in_use = filter.segment;
		}
		if (last_in_use < filter.first_segment && txn->error->code == 0)
			editor.edit(editor.context, record.key, bytes_of("", 0));
	}
	pool_done(&pool);
	buffer_done(&kept);
}
