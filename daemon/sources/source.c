#include "daemon/sources/source.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/sources/intake.h"
#include "pipeline/base/hash.h"
#include "pipeline/base/time.h"
#include "sinks/store/verify.h"

#define READ_SIZE (256 * KIB)
#define PIPE_SIZE MIB
#define MAX_BACKLOG (16 * MIB)
#define FINGERPRINT_SIZE (4 * KIB)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
#define RATE_INTERVAL_NS (2 * NS_PER_SECOND)
/* A query does not wait for this: it makes the source look at once. */
#define FOLLOW_INTERVAL_MS 200

struct source {
	struct source_entry entry;
	struct recorder recorder;
	struct intake intake;
	const struct source_request *request;
	struct error *error;
	struct stream *stream;
	bool is_file;
	bool has_ended;
	bool awaits_growth;
	int64_t fingerprint;     /* of the file, while it does */
	int64_t undrained_since; /* 0 if everything has been drained */
	int64_t reported_at;
};

int64_t file_fingerprint(int fd, int64_t offset)
{
	uint8_t ends[2][FINGERPRINT_SIZE] = { 0 };
	size_t size = MIN((size_t)offset, FINGERPRINT_SIZE);
	ssize_t first = pread(fd, ends[0], size, 0);
	ssize_t last = pread(fd, ends[1], size, offset - (int64_t)size);
	return HASH_OF((int64_t)hash_bytes(bytes_of(ends, sizeof(ends))), first, last);
}

int64_t file_size(int fd)
{
	struct stat file;
	return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) ? file.st_size : NULL_INT;
}

static void drain(struct source *source)
{
	if (source->undrained_since)
		stream_drain(source->stream);
	source->undrained_since = 0;
}

static void update_status(struct source *source, int64_t now)
{
	struct source_status *status = &source->entry.status;
	struct stream_status stream = stream_status(source->stream);
	pthread_mutex_lock(&source->recorder.sources->lock);
	status->bytes = source->recorder.fed;
	status->stream = stream;
	status->is_catching_up = recorder_is_catching_up(&source->recorder);
	status->last_read_at = now;
	if (now - status->marks[1].at >= RATE_INTERVAL_NS) {
		status->marks[0] = status->marks[1];
		status->marks[1] = (struct rate_mark){ now, status->bytes };
	}
	pthread_mutex_unlock(&source->recorder.sources->lock);
	if (source->request->on_progress && now - source->reported_at >= PROGRESS_INTERVAL_NS) {
		source->reported_at = now;
		source->request->on_progress(source->request->context, status);
	}
}

static void feed(struct source *source, struct bytes bytes)
{
	struct recorder *recorder = &source->recorder;
	int64_t fed = recorder->fed + (int64_t)bytes_size(bytes);
	if (source->request->keeps_raw && fed > recorder->resume_offset)
		raw_add(&recorder->raw, &recorder->channel, recorder->fed, bytes);
	if (stream_feed(source->stream, bytes, source->error) == 0)
		channel_check(&recorder->channel, source->error);
	/* What is still buffered of the part that was stored before has to be dropped as well. */
	if (fed == recorder->resume_offset)
		stream_drain(source->stream);
	recorder->fed = fed;
	int64_t now = monotonic_ns();
	if (!source->undrained_since)
		source->undrained_since = now;
	update_status(source, now);
}

/* Whether a file that was followed has lost the bytes that were read, as log rotation can do. */
static bool is_replaced(struct source *source)
{
	return source->awaits_growth &&
	       source->fingerprint !=
	               file_fingerprint(source->request->input, source->recorder.fed);
}

static void reach_end(struct source *source)
{
	const struct source_request *request = source->request;
	struct stat file;
	bool may_grow = source->is_file && request->follows && fstat(request->input, &file) == 0 &&
	                file.st_nlink > 0;
	source->has_ended = !may_grow || !request->follows(request->context);
	if (!source->has_ended && !source->awaits_growth)
		source->fingerprint = file_fingerprint(request->input, source->recorder.fed);
	source->awaits_growth = !source->has_ended;
}

/* Returns how many bytes it read. */
static size_t read_some(struct source *source)
{
	if (is_replaced(source)) {
		source->has_ended = source->recorder.result->file_was_replaced = true;
		return 0;
	}
	int64_t to_resume = source->recorder.resume_offset - source->recorder.fed;
	size_t room = to_resume > 0 ? MIN((size_t)to_resume, READ_SIZE) : READ_SIZE;
	uint8_t *buffer = stream_reserve(source->stream, room);
	ssize_t size = read(source->request->input, buffer, room);
	if (size < 0 && (errno == ECONNRESET || errno == ETIMEDOUT))
		error_set(source->error, -ECANCELED,
		          "the connection broke (%s); what had been read is kept", strerror(errno));
	else if (size < 0 && errno != EINTR && errno != EAGAIN)
		error_set(source->error, -errno, "cannot read the input: %s", strerror(errno));
	if (size == 0)
		reach_end(source);
	if (size <= 0)
		return 0;
	source->awaits_growth = false;
	intake_add(&source->intake, bytes_of(buffer, (size_t)size));
	feed(source, bytes_of(buffer, (size_t)size));
	return (size_t)size;
}

/* What was sent before a query was asked belongs in its answer, unless a backlog stands before it.
 */
static void read_what_waits(struct source *source)
{
	int waiting = 0;
	if (source->is_file && !source->request->follows)
		return;
	if (ioctl(source->request->input, FIONREAD, &waiting) < 0 ||
	    (source->is_file && waiting > (int)MAX_BACKLOG))
		return;
	for (size_t size = 1; waiting > 0 && size > 0 && source->error->code == 0;
	     waiting -= (int)size)
		size = read_some(source);
}

static void serve_interruption(struct source *source)
{
	struct sources *sources = source->recorder.sources;
	eventfd_t ignored;
	eventfd_read(source->entry.wake_fd, &ignored);
	pthread_mutex_lock(&sources->lock);
	uint64_t wanted = source->entry.syncs_wanted;
	bool must_stop = source->entry.must_stop;
	pthread_mutex_unlock(&sources->lock);
	if (must_stop) {
		error_set(source->error, -ECANCELED,
		          "the session was removed while it was being ingested");
		return;
	}
	read_what_waits(source);
	drain(source);
	channel_sync(&source->recorder.channel, source->error);
	pthread_mutex_lock(&sources->lock);
	source->entry.syncs_done = wanted;
	pthread_cond_broadcast(&sources->changed);
	pthread_mutex_unlock(&sources->lock);
}

static void serve_cancellation(struct source *source)
{
	read_what_waits(source);
	source->has_ended = source->request->cancel_is_its_end &&
	                    !source->recorder.sources->daemon_is_stopping &&
	                    !recorder_is_catching_up(&source->recorder);
	if (!source->has_ended)
		error_set(source->error, -ECANCELED, "interrupted; what had been read is kept");
}

/* Drains if that is due. Returns how long the source may then sleep, or -1 for as long as it likes.
 */
static int keep_commit_interval(struct source *source)
{
	int64_t left = source->undrained_since + source->recorder.sources->commit_interval_ns -
	               monotonic_ns();
	if (left <= 0)
		drain(source);
	int timeout = source->undrained_since ? (int)(left / NS_PER_MS) + 1 : -1;
	return source->awaits_growth && (timeout < 0 || timeout > FOLLOW_INTERVAL_MS)
	               ? FOLLOW_INTERVAL_MS
	               : timeout;
}

static void pump(struct source *source)
{
	enum { INPUT, WAKE, STOP };
	while (!source->has_ended && source->error->code == 0) {
		/* A file is always readable, even at its end. */
		struct pollfd fds[] = { [INPUT] = { source->awaits_growth ? -1
			                                                  : source->request->input,
			                            POLLIN, 0 },
			                [WAKE] = { source->entry.wake_fd, POLLIN, 0 },
			                [STOP] = { source->request->stop_fd, POLLIN, 0 } };
		poll(fds, ARRAY_SIZE(fds), keep_commit_interval(source));
		if (fds[STOP].revents)
			serve_cancellation(source);
		else if (fds[WAKE].revents)
			serve_interruption(source);
		else if (fds[INPUT].revents || source->awaits_growth)
			read_some(source);
	}
}

/* Returns false if the session has nothing to gain, or must not be touched. */
static bool prepare_to_resume(struct source *source, struct buffer *rest)
{
	const struct source_request *request = source->request;
	const struct coverage *coverage = &source->intake.coverage;
	bool ends_with_it = false;
	if (source->is_file)
		ends_with_it = !request->follows &&
		               file_size(request->input) - lseek(request->input, 0, SEEK_CUR) ==
		                       coverage->size;
	else if (intake_catch_up(&source->intake, source->stream, rest, &ends_with_it) < 0)
		return false;
	source->recorder.result->was_stored_already =
		ends_with_it && coverage->is_whole &&
		session_describe(request->resumed).state == SESSION_COMPLETE;
	/* The writer must not meet damage, and a crash is when there may be some. */
	return !source->recorder.result->was_stored_already &&
	       repair_and_log(request->resumed, request->cancelled, source->error) == 0;
}

static bool start(struct source *source)
{
	const struct source_request *request = source->request;
	/* Each suits one kind of input, and fails harmlessly on the other. */
	posix_fadvise(request->input, 0, 0, POSIX_FADV_SEQUENTIAL);
	fcntl(request->input, F_SETPIPE_SZ, (int)PIPE_SIZE);
	if (intake_init(&source->intake, &source->recorder) < 0 ||
	    (!request->resumed && intake_start(&source->intake) < 0))
		return false;
	source->stream = stream_new(&source->intake.sink);
	struct buffer rest = { 0 };
	bool has_started = !request->resumed ||
	                   (prepare_to_resume(source, &rest) && intake_start(&source->intake) == 0);
	struct bytes unfed = buffer_bytes(&rest);
	struct bytes piece;
	while (has_started && source->error->code == 0 && bytes_size(unfed) &&
	       bytes_take(&unfed, MIN(bytes_size(unfed), READ_SIZE), &piece))
		feed(source, piece);
	buffer_done(&rest);
	return has_started;
}

static void ingest(struct source *source)
{
	const struct source_request *request = source->request;
	struct source_result *result = source->recorder.result;
	pump(source);
	source->intake.input_has_ended = source->has_ended;
	if (source->has_ended && request->on_end)
		request->on_end(request->context, source->error);
	stream_finish(source->stream, source->error);
	bool has_packets = stream_status(source->stream).packets > 0;
	stream_free(source->stream);
	source->stream = NULL;
	recorder_finish(&source->recorder);
	result->bytes = source->recorder.fed;
	result->file_grew = source->is_file && !request->follows &&
	                    file_size(request->input) > source->entry.status.total_bytes;
	if (!has_packets && !request->resumed) {
		session_remove(source->recorder.channel.session, source->error);
		session_release(result->sessions[--result->n_sessions]);
	}
}

int source_run(struct sources *sources, const struct source_request *request,
               struct source_result *result, struct error *error)
{
	int64_t now = monotonic_ns();
	int64_t size = file_size(request->input);
	struct source source = {
		.entry = { .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		           .status = { .total_bytes = request->follows ? NULL_INT : size,
		                       .stream = NO_STREAM_STATUS,
		                       .started_at = now,
		                       .last_read_at = now,
		                       .marks = { { now, 0 }, { now, 0 } } } },
		.recorder = { .sources = sources,
		              .entry = &source.entry,
		              .request = request,
		              .result = result,
		              .error = error },
		.request = request,
		.error = error,
		.is_file = size != NULL_INT,
	};
	*result = (struct source_result){ 0 };
	if (source.entry.wake_fd < 0)
		return error_set(error, -errno, "cannot start a source: %s", strerror(errno));
	pthread_mutex_lock(&sources->lock);
	LIST_INSERT_HEAD(&sources->list, &source.entry, link);
	sources->count++;
	pthread_mutex_unlock(&sources->lock);

	if (start(&source))
		ingest(&source);
	stream_free(source.stream);
	intake_done(&source.intake);

	pthread_mutex_lock(&sources->lock);
	LIST_REMOVE(&source.entry, link);
	sources->count--;
	pthread_mutex_unlock(&sources->lock);
	close(source.entry.wake_fd);
	return error->code;
}

void source_result_done(struct source_result *result, const struct source_request *request,
                        const struct error *error)
{
	if (error->code < 0 && error->code != -ECANCELED)
		log_warning("Cannot ingest: origin=%.*s cause=%s",
		            TEXT_PRINTF(request->session.origin), error->message);
	for (size_t i = 0; i < result->n_sessions; i++) {
		struct session_record record = session_describe(result->sessions[i]);
		log_info("Session ended: name=%.*s state=%s packets=%" PRId64 " losses=%" PRId64,
		         TEXT_PRINTF(record.name),
		         session_state_name((enum session_state)record.state), record.packets,
		         record.losses);
		session_release(result->sessions[i]);
	}
	free(result->sessions);
	*result = (struct source_result){ 0 };
}
