#include "daemon/sources/watched_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/sources/coverage.h"
#include "daemon/sources/session_name.h"
#include "pipeline/base/hash.h"
#include "pipeline/base/time.h"
#include "sinks/store/memo.h"

/* How long a file must have been still for its session to end. Growth after that resumes it, which
 * means decoding it again, so each time that happens the wait doubles. */
#define STILL_AFTER_CLOSE_NS (500 * NS_PER_MS)
#define STILL_WHILE_OPEN_NS (600 * NS_PER_SECOND)
#define MOST_DOUBLINGS 10

struct reading {
	struct watched_file *file;
	int fd;
};

int64_t file_identity(int folder, const char *name, int64_t *size, int64_t *modified)
{
	struct statx file = { 0 };
	if (statx(folder, name, AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &file) < 0 ||
	    !S_ISREG(file.stx_mode))
		return 0;
	*size = (int64_t)file.stx_size;
	*modified = file.stx_mtime.tv_sec * NS_PER_SECOND + file.stx_mtime.tv_nsec;
	/* Inode numbers are reused, and device numbers can change from one boot to the next. */
	return HASH_OF((int64_t)file.stx_ino, file.stx_btime.tv_sec, file.stx_btime.tv_nsec) | 1;
}

static bool may_grow(void *context)
{
	const struct reading *reading = context;
	int64_t size;
	int64_t modified = 0;
	file_identity(reading->fd, "", &size, &modified);
	int64_t patience = STILL_AFTER_CLOSE_NS << MIN(reading->file->times_read, MOST_DOUBLINGS);
	return llabs(unix_time_ns() - modified) <
	       (reading->file->has_writer ? STILL_WHILE_OPEN_NS : patience);
}

/* The newest session of the file, if the file still starts with what that holds. To release. */
static struct session *find_session(struct store *store, const struct reading *reading)
{
	size_t count;
	struct session **sessions = store_list_sessions(store, &count);
	struct session *newest = NULL;
	for (size_t i = count; i-- > 0;) {
		if (!newest && session_describe(sessions[i]).source_key == reading->file->identity)
			newest = sessions[i];
		else
			session_release(sessions[i]);
	}
	free(sessions);
	struct session_record record =
		newest ? session_describe(newest) : (struct session_record){ 0 };
	if (record.source_offset == 0 ||
	    record.source_fingerprint == file_fingerprint(reading->fd, record.source_offset))
		return newest;
	session_release(newest);
	return NULL;
}

static bool has_news(const struct reading *reading, struct session *session)
{
	const struct file_memo *memo = &reading->file->memo;
	int64_t size = 0;
	int64_t modified;
	file_identity(reading->fd, "", &size, &modified);
	struct session_record record =
		session ? session_describe(session) : (struct session_record){ 0 };
	/* A memo that goes beyond the sessions is of one that has been removed, or was never made.
	 */
	if (memo->offset > record.source_offset &&
	    memo->fingerprint == file_fingerprint(reading->fd, memo->offset))
		return memo->was_refused && size > memo->offset;
	if (!session)
		return size > 0;
	return record.state == SESSION_INTERRUPTED ||
	       (record.state == SESSION_COMPLETE && size > record.source_offset);
}

/* A fingerprint is quick enough to take of every file at each start, but only this reads every
 * byte.
 */
static void drop_unless_same_bytes(struct source_request *request)
{
	struct coverage coverage;
	if (!request->resumed || (coverage_load(request->resumed, &coverage) &&
	                          file_starts_with(request->input, &coverage, request->cancelled)))
		return;
	session_release(request->resumed);
	request->resumed = NULL;
}

static void remember(struct store *store, const struct reading *reading, int64_t offset,
                     bool was_refused, struct error *error)
{
	struct watched_file *file = reading->file;
	struct file_memo memo = { offset, file_fingerprint(reading->fd, offset), was_refused };
	if (memcmp(&memo, &file->memo, sizeof(memo)) == 0)
		return;
	file->memo = memo;
	struct bytes value = bytes_of(&memo, sizeof(memo));
	memo_set(store, MEMO_WATCHED_FILE, file->identity, &value, error);
}

void read_watched_file(struct workers *workers, struct watched_file *file, int fd, const char *path)
{
	struct store *store = workers->sources->store;
	struct reading reading = { file, fd };
	struct pool pool = { 0 };
	struct error error = { 0 };
	struct source_result result = { 0 };
	struct source_request request = workers_request(workers, fd);
	request.session.name = pool_add(&pool, session_name_from_path(string_bytes(path)));
	request.session.origin = pool_add_string(&pool, path);
	request.session.source_key = file->identity;
	request.resumed = find_session(store, &reading);
	request.is_resumable = true;
	request.follows = may_grow;
	request.context = &reading;
	if (has_news(&reading, request.resumed)) {
		drop_unless_same_bytes(&request);
		if (workers->is_stopping)
			error_set(&error, -ECANCELED, "cancelled");
		else
			source_run(workers->sources, &request, &result, &error);
		file->times_read++;
		bool was_removed = error.code == -ECANCELED && !workers->is_stopping;
		bool was_refused =
			result.n_sessions == 0 && (error.code == -ENODATA || error.code == -EILSEQ);
		/* After any other failure the sessions alone say what is stored. */
		if ((error.code == 0 && !result.file_was_replaced) || was_removed || was_refused)
			remember(store, &reading, result.bytes, was_refused, &(struct error){ 0 });
	} else if (request.resumed && file->memo.offset == 0) {
		remember(store, &reading, session_describe(request.resumed).source_offset, false,
		         &error);
	}
	source_result_done(&result, &request, &error);
	session_release(request.resumed);
	pool_done(&pool);
}
