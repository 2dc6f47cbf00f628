#include "sinks/store/memo.h"

static struct key memo_prefix(enum memo_kind kind)
{
	return key_with(record_key(CATALOG, RECORD_MEMO), kind, 1);
}

int memo_set(struct store *store, enum memo_kind kind, int64_t key, const struct bytes *value,
             struct error *error)
{
	struct key record = key_with(memo_prefix(kind), (uint64_t)key, 8);
	struct buffer edits = { 0 };
	if (value)
		edits_put(&edits, record, *value);
	else
		edits_delete(&edits, key_bytes(&record));
	struct channel channel = { .session = &store->catalog };
	channel_write_edits(&channel, &edits);
	return channel_sync(&channel, error);
}

int memo_visit(struct store *store, enum memo_kind kind,
               void (*visit)(void *context, int64_t key, struct bytes value), void *context,
               struct error *error)
{
	struct txn txn;
	txn_begin(&txn, store->environment, false, error);
	for (struct record record = { 0 }; txn_next(&txn, memo_prefix(kind), &record);)
		visit(context, key_field(&record.key, 0, 8), record.value);
	txn_abort(&txn);
	return error->code;
}
