#include "daemon/attach/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "pipeline/decode/wire.h"

#define PACKET_TAG (1 << 3 | WIRE_BYTES)

struct feed {
	struct sources *sources;
	struct source_request request;
	pthread_t thread;
	int output;
	struct buffer records;
	sem_t has_begun;
	atomic_bool is_whole, has_ended, never;

	/* The source's thread writes these: the first before has_begun, the rest before it ends. */
	struct session *session;
	struct error error;
	bool was_cut_short;
};

static void on_session(void *context, struct session *session)
{
	struct feed *feed = context;
	if (feed->session)
		return;
	feed->session = session_retain(session);
	sem_post(&feed->has_begun);
}

static void on_end(void *context, struct error *error)
{
	struct feed *feed = context;
	feed->was_cut_short = !feed->is_whole;
	if (feed->was_cut_short)
		error_set(error, -ECANCELED, "the device was lost");
}

static void *run_source(void *context)
{
	struct feed *feed = context;
	struct source_result result;
	source_run(feed->sources, &feed->request, &result, &feed->error);
	feed->has_ended = true;
	close(feed->request.input);
	for (size_t i = 0; i < result.n_sessions; i++)
		session_release(result.sessions[i]);
	free(result.sessions);
	sem_post(&feed->has_begun);
	return NULL;
}

static void feed_free(struct feed *feed)
{
	if (feed->session)
		session_release(feed->session);
	sem_destroy(&feed->has_begun);
	buffer_done(&feed->records);
	free(feed);
}

struct feed *feed_open(struct sources *sources, const struct source_request *request,
                       struct error *error)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0) {
		error_set(error, -errno, "cannot start a source: %s", strerror(errno));
		return NULL;
	}
	struct feed *feed = xcalloc(1, sizeof(*feed));
	feed->sources = sources;
	feed->output = ends[1];
	feed->request = (struct source_request){ .input = ends[0],
		                                 .cancelled = &feed->never,
		                                 .stop_fd = -1,
		                                 .session = request->session,
		                                 .may_rename = request->may_rename,
		                                 .keeps_raw = request->keeps_raw,
		                                 .on_session = on_session,
		                                 .on_end = on_end,
		                                 .context = feed };
	sem_init(&feed->has_begun, 0, 0);
	int cause = pthread_create(&feed->thread, NULL, run_source, feed);
	if (cause) {
		error_set(error, -cause, "cannot start a source: %s", strerror(cause));
		close(ends[0]);
		close(ends[1]);
		feed_free(feed);
		return NULL;
	}
	TEMP_FAILURE_RETRY(sem_wait(&feed->has_begun));
	if (feed->session)
		return feed;
	feed_close(feed, false, error);
	return NULL;
}

struct bytes feed_session_name(const struct feed *feed)
{
	return text_bytes(session_describe(feed->session).name);
}

void feed_add_packet(struct feed *feed, struct bytes packet)
{
	buffer_put_varint(&feed->records, PACKET_TAG);
	buffer_put_sized(&feed->records, packet);
}

int feed_send(struct feed *feed, struct error *error)
{
	struct bytes rest = buffer_bytes(&feed->records);
	ssize_t size = 0;
	while (bytes_size(rest) > 0 &&
	       (size = TEMP_FAILURE_RETRY(write(feed->output, rest.at, bytes_size(rest)))) > 0)
		rest.at += size;
	feed->records.size = 0;
	if (size < 0 || feed->has_ended)
		return error_set(error, -EPIPE, "the session has ended");
	return 0;
}

int feed_close(struct feed *feed, bool is_whole, struct error *error)
{
	feed->is_whole = is_whole;
	close(feed->output);
	pthread_join(feed->thread, NULL);
	if (feed->error.code < 0 && !feed->was_cut_short)
		error_set(error, feed->error.code, "%s", feed->error.message);
	feed_free(feed);
	return error->code;
}
