#include "daemon/sources/intake.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "daemon/sources/resume.h"

#define READ_SIZE (256 * KIB)
/* Ten times what lies between two drains. */
#define MAX_UNCHECKED_SIZE ((int64_t)(256 * MIB))

static void store_coverage(struct intake *intake)
{
	input_hash_describe(&intake->hash, &intake->coverage);
	intake->coverage.is_whole = intake->input_has_ended;
	if (intake->recorder->request->is_resumable &&
	    !intake->recorder->channel.session->is_removed)
		coverage_store(&intake->recorder->channel, &intake->coverage);
}

static void write_batch(struct sink *sink, struct batch *batch)
{
	struct intake *intake = CONTAINER_OF(sink, struct intake, sink);
	struct recorder *recorder = intake->recorder;
	if (!recorder->channel.session) {
		batch_free(batch);
		return;
	}
	if (intake->hash.size > intake->coverage.size ||
	    (intake->hash.size == intake->coverage.size && intake->input_has_ended))
		store_coverage(intake);
	recorder->sink.write(&recorder->sink, batch);
}

static void next_trace(struct sink *sink)
{
	struct intake *intake = CONTAINER_OF(sink, struct intake, sink);
	struct recorder *recorder = intake->recorder;
	const struct session *before = recorder->channel.session;
	if (before)
		recorder->sink.next_trace(&recorder->sink);
	else
		recorder->trace_index++;
	if (recorder->channel.session != before) {
		intake->coverage.trace_start = recorder->fed;
		store_coverage(intake);
	}
}

static struct allowance allowance(struct sink *sink)
{
	struct recorder *recorder = CONTAINER_OF(sink, struct intake, sink)->recorder;
	return recorder->channel.session ? recorder->sink.allowance(&recorder->sink)
	                                 : (struct allowance){ 8 * MIB, 8 * MIB };
}

int intake_init(struct intake *intake, struct recorder *recorder)
{
	struct session *resumed = recorder->request->resumed;
	*intake = (struct intake){
		.sink = { .write = write_batch, .next_trace = next_trace, .allowance = allowance },
		.recorder = recorder
	};
	if (resumed && !coverage_load(resumed, &intake->coverage))
		return error_set(recorder->error, -ECANCELED, "the session has been removed");
	return 0;
}

void intake_done(struct intake *intake)
{
	input_hash_done(&intake->hash);
}

int intake_start(struct intake *intake)
{
	struct recorder *recorder = intake->recorder;
	int r = recorder_start(recorder);
	if (r == 0 && !recorder->request->resumed) {
		intake->coverage.first_session = recorder->channel.session->id;
		store_coverage(intake);
	}
	return r;
}

void intake_add(struct intake *intake, struct bytes bytes)
{
	if (intake->recorder->request->is_resumable)
		input_hash_add(&intake->hash, bytes);
}

/* Appends at most `size` bytes. Returns false at the end, or on failure. */
static bool read_pipe(const struct recorder *recorder, struct buffer *bytes, size_t size)
{
	const struct source_request *request = recorder->request;
	struct pollfd fds[] = { { request->input, POLLIN, 0 }, { request->stop_fd, POLLIN, 0 } };
	ssize_t got;
	do {
		poll(fds, ARRAY_SIZE(fds), -1);
		if (fds[1].revents)
			return !error_set(recorder->error, -ECANCELED, "cancelled");
		got = read(request->input, buffer_reserve(bytes, size), size);
	} while (got < 0 && (errno == EINTR || errno == EAGAIN));
	if (got < 0)
		error_set(recorder->error, -errno, "cannot read the input: %s", strerror(errno));
	bytes->size += (size_t)MAX(got, 0);
	return got > 0;
}

int intake_catch_up(struct intake *intake, struct stream *stream, struct buffer *rest,
                    bool *has_ended)
{
	struct recorder *recorder = intake->recorder;
	const struct coverage *coverage = &intake->coverage;
	struct session_record record = session_describe(recorder->request->resumed);
	int64_t stored = MAX(record.source_offset, coverage->trace_start);
	if (coverage->size - stored > MAX_UNCHECKED_SIZE)
		return error_set(recorder->error, -EFBIG,
		                 "this session can be resumed only from a file");
	struct error decoding = { 0 };
	while (intake->hash.size < coverage->size) {
		int64_t wanted =
			(recorder->fed < stored ? stored : coverage->size) - intake->hash.size;
		size_t before = rest->size;
		bool has_more = read_pipe(recorder, rest, MIN((size_t)wanted, READ_SIZE));
		input_hash_add(&intake->hash, bytes_of(rest->data + before, rest->size - before));
		if (!has_more || input_hash_differs(&intake->hash, coverage))
			return fail_name_is_taken(recorder->request->session.name, recorder->error);
		if (intake->hash.size > stored)
			continue;
		if (decoding.code == 0)
			stream_feed(stream, buffer_bytes(rest), &decoding);
		recorder->fed = intake->hash.size;
		rest->size = 0;
	}
	if (decoding.code < 0)
		return error_set(recorder->error, decoding.code, "%s", decoding.message);
	stream_drain(stream);
	size_t before = rest->size;
	*has_ended = coverage->is_whole && !read_pipe(recorder, rest, 1);
	input_hash_add(&intake->hash,
	               bytes_of(buffer_bytes(rest).at + before, rest->size - before));
	return recorder->error->code;
}
