#include "sinks/store/memo.h"

int memo_set(struct store *store, enum memo_kind kind, int64_t key, const struct bytes *value,
             struct error *error)
{
	struct key record = memo_key(kind, key);
	struct buffer edits = { 0 };
	if (value)
		edits_put(&edits, record, *value);
	else
		edits_delete(&edits, key_bytes(&record));
	struct channel channel = { .session = &store->catalog };
	channel_write_edits(&channel, &edits);
	return channel_sync(&channel, error);
}

int memo_get(struct store *store, enum memo_kind kind, int64_t key, struct buffer *value,
             struct error *error)
{
	struct txn txn;
	struct bytes stored;
	txn_begin(&txn, store->environment, false, error);
	bool exists = txn_get(&txn, memo_key(kind, key), &stored);
	if (exists)
		buffer_append(value, stored.at, bytes_size(stored));
	txn_abort(&txn);
	return error->code < 0 ? error->code : exists;
}

int memo_visit(struct store *store, enum memo_kind kind,
               void (*visit)(void *context, int64_t key, struct bytes value), void *context,
               struct error *error)
{
	struct txn txn;
	txn_begin(&txn, store->environment, false, error);
	bool is_intact;
	/* The daemon must start even so. `verify` reports the damaged ones. */
	for (struct record record = { 0 };
	     txn_next_checked(&txn, memo_prefix(kind), &record, &is_intact);)
		if (is_intact)
			visit(context, key_field(&record.key, 0, 8), record.value);
	txn_abort(&txn);
	return error->code;
}
