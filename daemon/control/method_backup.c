/* LMDB's copy cannot be stopped, except by failing a write. So it writes to a pipe, from a thread
 * of its own, and the client's thread passes that on for as long as it is wanted. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/control/methods.h"
#include "pipeline/base/time.h"

#define PIECE_SIZE MIB
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

struct copy {
	struct MDB_env *environment;
	int pipe[2];
	struct error error;
};

static void *copy_store(void *argument)
{
	struct copy *copy = argument;
	pthread_setname_np(pthread_self(), "backup");
	environment_copy(copy->environment, copy->pipe[1], &copy->error);
	close(copy->pipe[1]);
	return NULL;
}

static void write_piece(struct call *call, struct bytes piece)
{
	while (bytes_size(piece) > 0 && call->error.code == 0) {
		ssize_t size =
			TEMP_FAILURE_RETRY(write(call->descriptor, piece.at, bytes_size(piece)));
		if (size < 0)
			error_set(&call->error, -EIO, "cannot write the backup: %s",
			          strerror(errno));
		piece.at += MAX(size, 0);
	}
	if (call->caller->cancelled)
		error_set(&call->error, -ECANCELED, "cancelled");
}

static int64_t pass_on(struct call *call, int pipe)
{
	uint8_t *piece = xmalloc(PIECE_SIZE);
	int64_t total = 0;
	int64_t reported_at = 0;
	while (call->error.code == 0) {
		ssize_t size = TEMP_FAILURE_RETRY(read(pipe, piece, PIECE_SIZE));
		if (size <= 0)
			break;
		write_piece(call, bytes_of(piece, (size_t)size));
		total += size;
		if (monotonic_ns() - reported_at >= PROGRESS_INTERVAL_NS) {
			reported_at = monotonic_ns();
			answer_progress(call->answer, total, NULL_INT, 0);
		}
	}
	free(piece);
	return total;
}

static void commit_live_sessions(struct sources *sources)
{
	size_t count;
	struct source_status *running = sources_list(sources, &count);
	for (size_t i = 0; i < count; i++) {
		sources_sync(sources, running[i].session);
		session_release(running[i].session);
	}
	free(running);
}

void method_backup(struct call *call)
{
	static const struct answer_column columns[] = { { "sessions", NULL },
		                                        { "bytes", "bytes" } };
	struct store *store = call->service->store;
	struct copy copy = { .environment = store->environment };
	/* Whoever reads a pipe could keep the store from reusing its space for as long as they
	 * like. */
	if (file_size(call->descriptor) != 0) {
		error_set(&call->error, -EINVAL,
		          "backup needs the descriptor of an empty file, sent with the request");
		return;
	}
	commit_live_sessions(&call->service->sources);
	if (pipe2(copy.pipe, O_CLOEXEC) < 0) {
		error_set(&call->error, -EIO, "cannot start the backup: %s", strerror(errno));
		return;
	}
	fcntl(copy.pipe[0], F_SETPIPE_SZ, (int)PIECE_SIZE);
	size_t n_sessions = store_count_sessions(store);
	pthread_t thread;
	int cause = pthread_create(&thread, NULL, copy_store, &copy);
	if (cause) {
		error_set(&call->error, -EIO, "cannot start the backup: %s", strerror(cause));
		close(copy.pipe[1]);
	}
	int64_t size = pass_on(call, copy.pipe[0]);
	close(copy.pipe[0]);
	if (!cause)
		pthread_join(thread, NULL);
	if (copy.error.code < 0)
		error_set(&call->error, copy.error.code, "%s", copy.error.message);
	if (call->error.code < 0)
		return;
	answer_table(call->answer, columns, ARRAY_SIZE(columns));
	answer_row(call->answer);
	answer_int(call->answer, (int64_t)n_sessions);
	answer_int(call->answer, size);
}
