#include "daemon/fleet/backlog.h"

#include <inttypes.h>

#include "daemon/log.h"
#include "sinks/store/memo.h"

int64_t backlog_load(struct backlog *backlog, struct store *store, const struct map *present)
{
	memo_get(store, MEMO_SHIPPED, CATALOG, &backlog->saved, &(struct error){ 0 });
	int64_t n_gone = 0;
	struct bytes ids = buffer_bytes(&backlog->saved);
	for (uint64_t id; bytes_take_varint(&ids, &id);)
		n_gone += !map_find(present, KEY((int64_t)id));
	if (n_gone)
		log_warning("Sessions were removed before they were all sent to ClickHouse: "
		            "count=%" PRId64,
		            n_gone);
	return n_gone;
}

void backlog_done(struct backlog *backlog)
{
	buffer_done(&backlog->saved);
	buffer_done(&backlog->next);
}

void backlog_add(struct backlog *backlog, uint32_t session)
{
	buffer_put_varint(&backlog->next, session);
}

void backlog_save(struct backlog *backlog, struct store *store)
{
	struct bytes next = buffer_bytes(&backlog->next);
	bool is_same = backlog->next.size == backlog->saved.size &&
	               memcmp(next.at, buffer_bytes(&backlog->saved).at, bytes_size(next)) == 0;
	/* After a failure, the next call tries again. */
	if (!is_same && memo_set(store, MEMO_SHIPPED, CATALOG, &next, &(struct error){ 0 }) == 0) {
		backlog->saved.size = 0;
		buffer_append(&backlog->saved, next.at, bytes_size(next));
	}
	backlog->next.size = 0;
}
