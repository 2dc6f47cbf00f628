#include "daemon/sources/coverage.h"

#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "pipeline/base/hash.h"

#define READ_SIZE (256 * KIB)

bool coverage_load(struct session *session, struct coverage *coverage)
{
	struct error error = { 0 };
	struct txn txn;
	txn_begin(&txn, session->store->environment, false, &error);
	bool found = txn_get_copy(&txn, record_key(session->id, RECORD_COVERAGE), coverage,
	                          sizeof(*coverage));
	txn_abort(&txn);
	return found;
}

void coverage_store(struct channel *channel, const struct coverage *coverage)
{
	struct buffer edits = { 0 };
	edits_put(&edits, record_key(channel->session->id, RECORD_COVERAGE),
	          bytes_of(coverage, sizeof(*coverage)));
	channel_write_edits(channel, &edits);
}

void input_hash_add(struct input_hash *hash, struct bytes bytes)
{
	if (!hash->state)
		XXH3_64bits_reset(hash->state = or_die(XXH3_createState()));
	if (hash->size < COVERAGE_HEAD_SIZE)
		memcpy(hash->head + hash->size, bytes.at,
		       MIN(bytes_size(bytes), (size_t)(COVERAGE_HEAD_SIZE - hash->size)));
	XXH3_64bits_update(hash->state, bytes.at, bytes_size(bytes));
	hash->size += (int64_t)bytes_size(bytes);
}

void input_hash_done(struct input_hash *hash)
{
	XXH3_freeState(hash->state);
}

static uint64_t hash_head(const struct input_hash *hash)
{
	return hash_bytes(bytes_of(hash->head, (size_t)MIN(hash->size, COVERAGE_HEAD_SIZE)));
}

void input_hash_describe(const struct input_hash *hash, struct coverage *coverage)
{
	coverage->size = hash->size;
	coverage->hash = hash->size ? XXH3_64bits_digest(hash->state) : 0;
	coverage->head_hash = hash_head(hash);
}

bool input_hash_differs(const struct input_hash *hash, const struct coverage *coverage)
{
	if (hash->size > 0 && hash->size == coverage->size)
		return XXH3_64bits_digest(hash->state) != coverage->hash;
	return hash->size >= COVERAGE_HEAD_SIZE && hash_head(hash) != coverage->head_hash;
}

bool file_starts_with(int fd, const struct coverage *coverage, const atomic_bool *cancelled)
{
	struct input_hash hash = { 0 };
	uint8_t *piece = xmalloc(READ_SIZE);
	off_t start = lseek(fd, 0, SEEK_CUR);
	bool may_match = true;
	while (may_match && hash.size < coverage->size) {
		size_t wanted = MIN((size_t)(coverage->size - hash.size),
		                    hash.size ? READ_SIZE : COVERAGE_HEAD_SIZE);
		ssize_t size = pread(fd, piece, wanted, start + hash.size);
		input_hash_add(&hash, bytes_of(piece, (size_t)MAX(size, 0)));
		may_match = size > 0 && !*cancelled && !input_hash_differs(&hash, coverage);
	}
	input_hash_done(&hash);
	free(piece);
	return may_match;
}
