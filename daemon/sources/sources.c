#include "daemon/sources/sources.h"

#include <sys/eventfd.h>

#include "daemon/log.h"

#define FULL_CHECK_INTERVAL_NS (100 * NS_PER_MS)

static void log_for_store(bool is_warning, const char *line)
{
	log_line(is_warning ? LEVEL_WARNING : LEVEL_INFO, "%s", line);
}

void sources_init(struct sources *sources, struct store *store, int64_t commit_interval_ns)
{
	*sources = (struct sources){ .store = store, .commit_interval_ns = commit_interval_ns };
	pthread_mutex_init(&sources->lock, NULL);
	pthread_cond_init(&sources->changed, NULL);
	store_listen(store, log_for_store);
}

static struct source_entry *source_of(struct sources *sources, const struct session *session)
{
	struct source_entry *source;
	LIST_FOREACH(source, &sources->list, link)
		if (source->status.session == session)
			return source;
	return NULL;
}

static void interrupt(struct sources *sources, const struct session *session, bool stops)
{
	pthread_mutex_lock(&sources->lock);
	struct source_entry *source = source_of(sources, session);
	if (source) {
		uint64_t sync = ++source->syncs_wanted;
		source->must_stop |= stops;
		source->status.session->is_stopping = source->must_stop;
		eventfd_write(source->wake_fd, 1);
		while ((source = source_of(sources, session)) &&
		       (stops ||
		        (source->syncs_done < sync && !store_read_meters(sources->store).is_full)))
			wait_until(&sources->changed, &sources->lock,
			           monotonic_ns() + FULL_CHECK_INTERVAL_NS);
	}
	pthread_mutex_unlock(&sources->lock);
}

void sources_sync(struct sources *sources, const struct session *session)
{
	interrupt(sources, session, false);
}

void sources_stop(struct sources *sources, const struct session *session)
{
	interrupt(sources, session, true);
}

struct source_status *sources_list(struct sources *sources, size_t *count)
{
	struct source_status *list = NULL;
	const struct source_entry *source;
	*count = 0;
	pthread_mutex_lock(&sources->lock);
	LIST_FOREACH(source, &sources->list, link) {
		if (!source->status.session)
			continue;
		struct source_status *status = ARRAY_PUSH(list, *count);
		*status = source->status;
		session_retain(status->session);
	}
	pthread_mutex_unlock(&sources->lock);
	return list;
}
