#include "daemon/sources/sources.h"

#include <sys/eventfd.h>

void sources_init(struct sources *sources, struct store *store, int64_t commit_interval_ns)
{
	*sources = (struct sources){ .store = store, .commit_interval_ns = commit_interval_ns };
	pthread_mutex_init(&sources->lock, NULL);
	pthread_cond_init(&sources->changed, NULL);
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
		eventfd_write(source->wake_fd, 1);
		while ((source = source_of(sources, session)) &&
		       (stops || source->syncs_done < sync))
			pthread_cond_wait(&sources->changed, &sources->lock);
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
