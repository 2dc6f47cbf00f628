#include "sinks/store/read_ahead.h"

#include <stdlib.h>

#include "pipeline/base/time.h"

#define MAX_READY 3
/* After this it lets go of the store, since the reader may be waiting for its client. */
#define PATIENCE_NS (50 * NS_PER_MS)

struct read_ahead {
	struct settled_session settled;
	enum table_id table;
	enum view_id view;
	int64_t first, end;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t has_changed;
	struct page *ready[MAX_READY];
	size_t n_made, n_taken;
	bool is_stopping, has_ended;

	/* The thread's own. */
	struct error error;
	struct snapshot snapshot;
	struct replay replay;
};

static bool see_session(struct read_ahead *ahead)
{
	struct session *session = ahead->settled.session;
	if (!ahead->snapshot.environment)
		snapshot_open(&ahead->snapshot, session->store->environment, session->id,
		              &ahead->error);
	return ahead->error.code == 0 && !session->is_removed &&
	       session->times_reopened == ahead->settled.times_reopened &&
	       ahead->snapshot.horizon.ts == ahead->settled.horizon;
}

static void let_go(struct read_ahead *ahead)
{
	replay_close(&ahead->replay);
	snapshot_close(&ahead->snapshot);
}

/* Returns false if it is to stop. */
static bool hand_over(struct read_ahead *ahead, struct page *page)
{
	int64_t deadline = monotonic_ns() + PATIENCE_NS;
	pthread_mutex_lock(&ahead->lock);
	ahead->ready[ahead->n_made++ % MAX_READY] = page;
	pthread_cond_signal(&ahead->has_changed);
	while (ahead->n_made - ahead->n_taken == MAX_READY && !ahead->is_stopping) {
		if (monotonic_ns() < deadline) {
			wait_until(&ahead->has_changed, &ahead->lock, deadline);
		} else {
			let_go(ahead);
			pthread_cond_wait(&ahead->has_changed, &ahead->lock);
		}
	}
	bool goes_on = !ahead->is_stopping;
	pthread_mutex_unlock(&ahead->lock);
	return goes_on;
}

static bool has_rows(struct read_ahead *ahead, int64_t index)
{
	struct segment before;
	struct segment own;
	struct snapshot *snapshot = &ahead->snapshot;
	return load_segment(&snapshot->derived, snapshot->session, ahead->view, index - 1,
	                    &before) &&
	       load_segment(&snapshot->derived, snapshot->session, ahead->view, index, &own) &&
	       own.totals.rows[ahead->table] > before.totals.rows[ahead->table];
}

static void *run(void *argument)
{
	struct read_ahead *ahead = argument;
	pthread_setname_np(pthread_self(), "read-ahead");
	for (int64_t index = ahead->first; index < ahead->end && see_session(ahead); index++) {
		if (!has_rows(ahead, index))
			continue;
		struct page *page = replay_next(&ahead->replay, &ahead->snapshot, ahead->table,
		                                ahead->view, index);
		if (ahead->error.code < 0)
			page_free(page);
		else if (!hand_over(ahead, page))
			break;
	}
	let_go(ahead);
	pthread_mutex_lock(&ahead->lock);
	ahead->has_ended = true;
	pthread_cond_signal(&ahead->has_changed);
	pthread_mutex_unlock(&ahead->lock);
	return NULL;
}

struct read_ahead *read_ahead_start(struct settled_session settled, enum table_id table,
                                    enum view_id view, int64_t first, int64_t end)
{
	struct read_ahead *ahead = xmalloc(sizeof(*ahead));
	*ahead = (struct read_ahead){ settled,
		                      table,
		                      view,
		                      first,
		                      end,
		                      .lock = PTHREAD_MUTEX_INITIALIZER,
		                      .has_changed = PTHREAD_COND_INITIALIZER };
	if (pthread_create(&ahead->thread, NULL, run, ahead) == 0)
		return ahead;
	free(ahead);
	return NULL;
}

struct page *read_ahead_take(struct read_ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	while (ahead->n_taken == ahead->n_made && !ahead->has_ended)
		pthread_cond_wait(&ahead->has_changed, &ahead->lock);
	struct page *page =
		ahead->n_taken < ahead->n_made ? ahead->ready[ahead->n_taken++ % MAX_READY] : NULL;
	pthread_cond_signal(&ahead->has_changed);
	pthread_mutex_unlock(&ahead->lock);
	return page;
}

void read_ahead_stop(struct read_ahead *ahead)
{
	if (!ahead)
		return;
	pthread_mutex_lock(&ahead->lock);
	ahead->is_stopping = true;
	pthread_cond_signal(&ahead->has_changed);
	pthread_mutex_unlock(&ahead->lock);
	pthread_join(ahead->thread, NULL);
	while (ahead->n_taken < ahead->n_made)
		page_free(ahead->ready[ahead->n_taken++ % MAX_READY]);
	free(ahead);
}
