/* Where a ledger's entries go once they are too many for checkpoints. A spill is written in one
 * piece and never added to, so scattered keys cost no more than ordered ones. It is cut into chunks
 * by the hash of the key. Later spills hide earlier ones.
 *
 *   chunk: | for each entry: its key's size * 2, plus 1 if removed, varint | row_pack(), sized |
 *
 * A removed entry has only its key. */
#pragma once

#include <stdatomic.h>

#include "sinks/store/spill_filter.h"

static inline struct spills spills_of(struct snapshot *snapshot, const struct fold *fold,
                                      size_t ledger)
{
	return (struct spills){ snapshot, fold->view, ledger, fold->ledgers[ledger].spilled_in };
}

/* Takes the records to store. A value that is empty means to delete the record. */
struct spill_editor {
	void (*edit)(void *context, struct key key, struct bytes value);
	void *context;
};

/* Spills the ledger's entries and removals. The earlier spills must have been committed. */
void spill_write(const struct spills *earlier, const struct ledger *ledger, int64_t segment,
                 struct spill_editor editor);

/* Loads an entry into `row`, which holds its key. Returns false if there is none. */
bool spill_recall(const struct spills *spills, const struct shape *shape, void *row,
                  struct pool *pool);

/* Whether the entry with that row's key was spilled again after that segment. */
bool spill_has_changed(const struct spills *spills, const struct shape *shape, const void *row,
                       int64_t segment);

/* Visits, in no order, the entries that were last spilled by that segment or a later one. */
void spill_visit(const struct spills *spills, const struct shape *shape, int64_t first_segment,
                 void (*visit)(void *context, const void *entry), void *context,
                 const atomic_bool *cancelled);

/* Drops what is hidden, removed or dead, for when nothing will read an earlier state again. The
 * edits may be cut short anywhere. */
void spill_purge(const struct spills *spills, const struct shape *shape,
                 bool (*is_dead)(void *context, const struct shape *shape, const void *entry),
                 struct spill_editor editor);
