#include "daemon/sources/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pipeline/base/time.h"
#include "pipeline/decode/stream.h"
#include "sinks/store/sweeper.h"

#define READ_SIZE (256 * KIB)
#define PIPE_SIZE MIB
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

/* Buffered facts share one budget, of which a lone source needs only part. */
#define SHARED_BUDGET (96 * MIB)
#define MOST_BUDGET (24 * MIB)
#define LEAST_BETWEEN_DRAINS (4 * MIB)
#define MOST_BETWEEN_DRAINS (16 * MIB)

struct source {
	struct sources *sources;
	const struct source_request *request;
	struct source_result *result;
	struct error *error;
	struct sink sink;
	struct stream *stream;
	struct channel channel;
	int wake_fd;
	bool has_ended;
	int64_t started_at;
	int64_t undrained_since; /* 0 if everything has been drained */
	int64_t reported_at;

	/* Under the lock of the sources. */
	LIST_ENTRY(source) link;
	struct source_status status;
	uint64_t syncs_wanted, syncs_done;
	bool must_stop;
};

void sources_init(struct sources *sources, struct store *store, int64_t commit_interval_ns)
{
	*sources = (struct sources){ .store = store, .commit_interval_ns = commit_interval_ns };
	pthread_mutex_init(&sources->lock, NULL);
	pthread_cond_init(&sources->changed, NULL);
}

static struct source *source_of(struct sources *sources, const struct session *session)
{
	struct source *source;
	LIST_FOREACH(source, &sources->list, link)
		if (source->status.session == session)
			return source;
	return NULL;
}

static void interrupt(struct sources *sources, const struct session *session, bool stops)
{
	pthread_mutex_lock(&sources->lock);
	struct source *source = source_of(sources, session);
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
	const struct source *source;
	*count = 0;
	pthread_mutex_lock(&sources->lock);
	LIST_FOREACH(source, &sources->list, link) {
		if (!source->status.session)
			continue;
		struct source_status *status = ARRAY_PUSH(list, *count);
		*status = source->status;
		status->running_ns = monotonic_ns() - source->started_at;
		session_retain(status->session);
	}
	pthread_mutex_unlock(&sources->lock);
	return list;
}

/* The session is made under the lock, so that whoever finds it live finds its source too. */
static void begin_session(struct source *source, const struct session_record *record,
                          bool may_rename)
{
	struct sources *sources = source->sources;
	pthread_mutex_lock(&sources->lock);
	struct session *session =
		store_create_session(sources->store, record, may_rename, source->error);
	source->status.session = session;
	pthread_mutex_unlock(&sources->lock);
	source->channel = (struct channel){ .session = session };
	if (!session)
		return;
	*ARRAY_PUSH(source->result->sessions, source->result->n_sessions) = session;
	if (source->request->on_session)
		source->request->on_session(source->request->context, session);
}

static void end_session(struct source *source)
{
	struct session *session = source->channel.session;
	struct error *error = source->error;
	channel_sync(&source->channel, error);
	enum session_state state = error->code == 0            ? SESSION_COMPLETE
	                           : error->code == -ECANCELED ? SESSION_INTERRUPTED
	                                                       : SESSION_FAILED;
	/* The source's own channel may have failed. */
	struct channel ending = { .session = session };
	session_set_state(&ending, state);
	pthread_mutex_lock(&source->sources->lock);
	source->status.session = NULL;
	pthread_cond_broadcast(&source->sources->changed);
	pthread_mutex_unlock(&source->sources->lock);
	/* Otherwise the first query does it. */
	if (state == SESSION_COMPLETE) {
		struct snapshot snapshot = { 0 };
		open_swept_snapshot(session, &snapshot, source->request->cancelled, error);
		snapshot_close(&snapshot);
	}
	channel_sync(&ending, error);
}

static void store_batch(struct sink *sink, struct batch *batch)
{
	channel_write_batch(&CONTAINER_OF(sink, struct source, sink)->channel, batch);
}

static void next_trace(struct sink *sink)
{
	struct source *source = CONTAINER_OF(sink, struct source, sink);
	end_session(source);
	struct session_record first = session_describe(source->result->sessions[0]);
	begin_session(source, &first, true);
}

/* Drains come closer together at the start, to get the sweeper going, and towards the end of a
 * file, to leave it little to do afterwards. */
static struct allowance allowance(struct sink *sink)
{
	const struct source *source = CONTAINER_OF(sink, struct source, sink);
	const struct source_status *status = &source->status;
	int64_t limit = status->total_bytes == NULL_INT ? (int64_t)MOST_BETWEEN_DRAINS / 2
	                                                : (status->total_bytes - status->bytes) / 4;
	size_t input = (size_t)MAX(MIN(limit, status->bytes), 0);
	return (struct allowance){ MIN(SHARED_BUDGET / source->sources->count, MOST_BUDGET),
		                   MIN(MAX(input, LEAST_BETWEEN_DRAINS), MOST_BETWEEN_DRAINS) };
}

/* Returns how many bytes it read. */
static size_t read_some(struct source *source)
{
	uint8_t *buffer = stream_reserve(source->stream, READ_SIZE);
	ssize_t size = read(source->request->input, buffer, READ_SIZE);
	if (size < 0 && errno != EINTR && errno != EAGAIN)
		error_set(source->error, -errno, "cannot read the input: %s", strerror(errno));
	source->has_ended = size == 0;
	if (size <= 0)
		return 0;
	if (stream_feed(source->stream, bytes_of(buffer, (size_t)size), source->error) == 0)
		channel_check(&source->channel, source->error);
	int64_t now = monotonic_ns();
	if (!source->undrained_since)
		source->undrained_since = now;
	pthread_mutex_lock(&source->sources->lock);
	source->status.bytes += size;
	source->status.packets = stream_packets(source->stream);
	pthread_mutex_unlock(&source->sources->lock);
	if (source->request->on_progress && now - source->reported_at >= PROGRESS_INTERVAL_NS) {
		source->reported_at = now;
		source->request->on_progress(source->request->context, &source->status);
	}
	return (size_t)size;
}

static void drain(struct source *source)
{
	if (source->undrained_since)
		stream_drain(source->stream);
	source->undrained_since = 0;
}

/* What was written to a pipe before the query was asked belongs in its answer. */
static void read_what_waits(struct source *source)
{
	int waiting = 0;
	if (source->status.total_bytes != NULL_INT ||
	    ioctl(source->request->input, FIONREAD, &waiting) < 0)
		return;
	for (size_t size = 1; waiting > 0 && size > 0 && source->error->code == 0;
	     waiting -= (int)size)
		size = read_some(source);
}

static void serve_interruption(struct source *source)
{
	struct sources *sources = source->sources;
	eventfd_t ignored;
	eventfd_read(source->wake_fd, &ignored);
	pthread_mutex_lock(&sources->lock);
	uint64_t wanted = source->syncs_wanted;
	bool must_stop = source->must_stop;
	pthread_mutex_unlock(&sources->lock);
	if (must_stop) {
		error_set(source->error, -ECANCELED,
		          "the session was removed while it was being ingested");
		return;
	}
	read_what_waits(source);
	drain(source);
	channel_sync(&source->channel, source->error);
	pthread_mutex_lock(&sources->lock);
	source->syncs_done = wanted;
	pthread_cond_broadcast(&sources->changed);
	pthread_mutex_unlock(&sources->lock);
}

static void pump(struct source *source)
{
	enum { INPUT, WAKE, STOP };
	struct pollfd fds[] = { [INPUT] = { source->request->input, POLLIN, 0 },
		                [WAKE] = { source->wake_fd, POLLIN, 0 },
		                [STOP] = { source->request->stop_fd, POLLIN, 0 } };
	while (!source->has_ended && source->error->code == 0) {
		int64_t until_commit = source->undrained_since +
		                       source->sources->commit_interval_ns - monotonic_ns();
		if (until_commit <= 0)
			drain(source);
		if (poll(fds, ARRAY_SIZE(fds),
		         source->undrained_since ? (int)(until_commit / NS_PER_MS) + 1 : -1) <= 0)
			continue;
		if (fds[STOP].revents) {
			read_what_waits(source);
			error_set(source->error, -ECANCELED,
			          "interrupted; what had been read is kept");
		} else if (fds[WAKE].revents) {
			serve_interruption(source);
		} else {
			read_some(source);
		}
	}
}

static int64_t file_size(int fd)
{
	struct stat file;
	return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) ? file.st_size : NULL_INT;
}

static void ingest(struct source *source)
{
	int input = source->request->input;
	/* Each suits one kind of input, and fails harmlessly on the other. */
	posix_fadvise(input, 0, 0, POSIX_FADV_SEQUENTIAL);
	fcntl(input, F_SETPIPE_SZ, (int)PIPE_SIZE);

	source->stream = stream_new(&source->sink);
	pump(source);
	if (source->has_ended && source->request->on_end)
		source->request->on_end(source->request->context, source->error);
	stream_finish(source->stream, source->error);
	bool has_packets = stream_packets(source->stream) > 0;
	stream_free(source->stream);

	end_session(source);
	source->result->file_grew = file_size(input) > source->status.total_bytes;
	if (!has_packets) {
		session_remove(source->channel.session, source->error);
		session_release(source->result->sessions[--source->result->n_sessions]);
	}
}

int source_run(struct sources *sources, const struct source_request *request,
               struct source_result *result, struct error *error)
{
	struct source source = { .sources = sources,
		                 .request = request,
		                 .result = result,
		                 .error = error,
		                 .sink = { store_batch, next_trace, allowance },
		                 .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		                 .started_at = monotonic_ns(),
		                 .status.total_bytes = file_size(request->input) };
	*result = (struct source_result){ 0 };
	if (source.wake_fd < 0)
		return error_set(error, -errno, "cannot start a source: %s", strerror(errno));
	pthread_mutex_lock(&sources->lock);
	LIST_INSERT_HEAD(&sources->list, &source, link);
	sources->count++;
	pthread_mutex_unlock(&sources->lock);

	begin_session(&source, &request->session, request->may_rename);
	if (error->code == 0)
		ingest(&source);

	pthread_mutex_lock(&sources->lock);
	LIST_REMOVE(&source, link);
	sources->count--;
	pthread_mutex_unlock(&sources->lock);
	close(source.wake_fd);
	return error->code;
}
