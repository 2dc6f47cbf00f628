#include "sinks/store/arrivals.h"

#include <stdlib.h>

#include "pipeline/base/sort.h"
#include "pipeline/base/time.h"

/* How far apart the facts of one drain are believed to be. */
#define PLAUSIBLE_SPREAD_NS (60 * NS_PER_SECOND)
/* Enough of the later arrivals to see whether the input is in order. */
#define YOUNG_CONSIDERED 4096

static void start_next(struct arrivals *arrivals, int64_t input_bytes)
{
	arrivals->next = (struct arrival){ .input_from = input_bytes,
		                           .first_ts = NO_FACTS,
		                           .middle_ts = NO_FACTS,
		                           .end_ts = NO_FACTS };
	arrivals->longest_chunk = 0;
	arrivals->definitions.size = 0;
}

void arrivals_init(struct arrivals *arrivals, struct session *session)
{
	arrivals->latest_ts = 0;
	start_next(arrivals, session_describe(session).input_bytes);
}

void arrivals_done(struct arrivals *arrivals)
{
	buffer_done(&arrivals->definitions);
}

static int64_t ts_at(const struct chunk *chunk, size_t row)
{
	return chunk->rows[row * fact_types[lane_kind(chunk->lane)].shape->n_columns].integer;
}

static bool has_events(const struct chunk *chunk)
{
	return lane_kind(chunk->lane) < FACT_LOSS && chunk->count > 0;
}

static void note_times(struct arrivals *arrivals, const struct batch *batch)
{
	struct arrival *next = &arrivals->next;
	for (const struct chunk *chunk = batch->facts; chunk; chunk = chunk->next) {
		if (has_events(chunk) && chunk->count >= arrivals->longest_chunk) {
			arrivals->longest_chunk = chunk->count;
			next->middle_ts = ts_at(chunk, chunk->count / 2);
		}
	}
	for (const struct chunk *chunk = batch->facts; chunk; chunk = chunk->next) {
		if (!has_events(chunk))
			continue;
		int64_t first = ts_at(chunk, 0);
		int64_t last = ts_at(chunk, chunk->count - 1);
		if (first > 0)
			next->first_ts = next->first_ts < 0 ? first : MIN(next->first_ts, first);
		if (last - next->middle_ts <= PLAUSIBLE_SPREAD_NS)
			next->end_ts = MAX(next->end_ts, last);
		arrivals->latest_ts = MAX(arrivals->latest_ts, last);
	}
}

/* If the clock has been set back, arrivals still keep their order. */
static int64_t stamp(struct store *store)
{
	pthread_mutex_lock(&store->lock);
	int64_t at = store->latest_arrival = MAX(unix_time_ns(), store->latest_arrival + 1);
	pthread_mutex_unlock(&store->lock);
	return at;
}

int64_t arrivals_latest(struct txn *txn, uint32_t session)
{
	struct record record;
	struct arrival arrival = { 0 };
	if (txn_last(txn, record_key(session, RECORD_ARRIVAL), &record))
		bytes_take_copy(&record.value, &arrival, sizeof(arrival));
	return arrival.at;
}

void arrivals_note(struct arrivals *arrivals, struct channel *channel, const struct batch *batch)
{
	note_times(arrivals, batch);
	for (size_t i = 0; batch->definitions && i < batch->definitions->count; i++)
		buffer_append(&arrivals->definitions,
		              &((const struct definition *)batch->definitions->rows)[i].key,
		              sizeof(int64_t));
	struct arrival *next = &arrivals->next;
	if (!batch->drains || batch->progress.input_bytes <= next->input_from)
		return;
	next->at = stamp(channel->session->store);
	next->input_to = batch->progress.input_bytes;
	next->source_offset = batch->progress.source_offset;
	uint32_t session = channel->session->id;
	struct buffer edits = { 0 };
	edits_put(&edits,
	          key_with(record_key(session, RECORD_ARRIVAL), (uint64_t)next->input_to, 8),
	          bytes_of(next, sizeof(*next)));
	/* Only facts that came before a definition refer to it by its key. */
	int64_t needed_until = saturating_add(arrivals->latest_ts, PLAUSIBLE_SPREAD_NS);
	struct key defined =
		key_with(record_key(session, RECORD_DEFINED), (uint64_t)needed_until, 8);
	struct bytes keys = buffer_bytes(&arrivals->definitions);
	for (uint64_t key; bytes_take_copy(&keys, &key, sizeof(key));)
		edits_put(&edits, key_with(defined, key, 8), bytes_of("", 0));
	channel_write_edits(channel, &edits);
	start_next(arrivals, next->input_to);
}

bool arrivals_next(struct txn *txn, uint32_t session, struct record *record,
                   struct arrival *arrival)
{
	/* One that is damaged goes with the next. */
	for (bool is_intact;
	     txn_next_checked(txn, record_key(session, RECORD_ARRIVAL), record, &is_intact);)
		if (is_intact && bytes_take_copy(&record->value, arrival, sizeof(*arrival)))
			return true;
	return false;
}

/* The time before which lies that much of the input, as far as whole arrivals tell. */
static int64_t time_at_share(const struct arrival *arrivals, size_t count, int64_t bytes)
{
	struct sort_item *items = xmalloc(2 * count * sizeof(*items));
	for (size_t i = 0; i < count; i++)
		items[i] = (struct sort_item){ arrivals[i].middle_ts, &arrivals[i] };
	const struct sort_item *sorted = sort_items(items, items + count, count);
	int64_t ts = 0;
	for (size_t i = 0; i < count && bytes > 0; i++) {
		const struct arrival *arrival = sorted[i].value;
		bytes -= arrival->input_to - arrival->input_from;
		ts = arrival->middle_ts;
	}
	free(items);
	return ts;
}

/* Input that is in order is cut between the old facts and the young. Input that is not loses as
 * much of its start as is old. */
bool arrivals_find_cut(struct txn *txn, uint32_t session, int64_t arrived_by, struct cut *cut)
{
	struct arrival *timed = NULL;
	size_t n_timed = 0;
	size_t n_young = 0;
	int64_t old_bytes = 0;
	int64_t old_end = 0;
	int64_t young_start = INT64_MAX;
	*cut = (struct cut){ 0 };
	struct arrival arrival;
	for (struct record record = { 0 };
	     n_young < YOUNG_CONSIDERED && arrivals_next(txn, session, &record, &arrival);) {
		n_young += n_young > 0 || arrival.at > arrived_by;
		if (n_young == 0) {
			cut->input_bytes = arrival.input_to;
			cut->source_offset = arrival.source_offset;
		} else if (cut->input_bytes == 0) {
			break;
		}
		if (arrival.middle_ts == NO_FACTS)
			continue;
		*ARRAY_PUSH(timed, n_timed) = arrival;
		if (n_young == 0) {
			old_bytes += arrival.input_to - arrival.input_from;
			old_end = saturating_add(MAX(arrival.end_ts, arrival.middle_ts), 1);
		} else if (arrival.first_ts != NO_FACTS) {
			young_start = MIN(young_start, arrival.first_ts);
		}
	}
	if (old_bytes > 0) {
		/* However wild an earlier arrival was, the source is where its latest one is. */
		int64_t share =
			MIN(time_at_share(timed, n_timed, old_bytes), timed[n_timed - 1].middle_ts);
		cut->ts = MAX(MIN(old_end, young_start), share);
	}
	cut->takes_all = n_young == 0;
	free(timed);
	return cut->input_bytes > 0;
}
