#include "daemon/sources/watcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/sources/watched_file.h"
#include "pipeline/base/map.h"
#include "pipeline/base/time.h"
#include "sinks/store/memo.h"

#define EVENTS (IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO | IN_ONLYDIR)
/* Network file systems send no events, and nor does a folder that has been replaced. */
#define RESCAN_INTERVAL_NS (10 * NS_PER_SECOND)
/* Files that are still being written are all read at once; a backlog of finished ones is not. */
#define MAX_BACKLOG_READERS 2
#define RECENT_NS (2 * NS_PER_SECOND)
#define EVENT_PAUSE_MS 20

struct entry {
	struct watched_file file; /* its identity is the key */
	int64_t size, modified;   /* when it was last handed to a reader */
	atomic_bool is_being_read;
	bool was_unreadable;
};
MAP_SHAPE(entry, 1);

struct folder {
	char *path;
	int watch;
};

struct watcher {
	struct workers *workers;
	int inotify;
	int reader_ended; /* an eventfd, which counts them */
	size_t n_readers;
	atomic_size_t n_backlog_readers;
	struct folder *folders;
	size_t n_folders;
	struct map entries;
};

struct job {
	struct watcher *watcher;
	struct entry *entry;
	int fd;
	char *path;
	bool is_backlog;
};

static void end_job(struct job *job)
{
	close(job->fd);
	job->watcher->n_backlog_readers -= job->is_backlog;
	job->entry->is_being_read = false;
	free(job->path);
	free(job);
}

static void run_job(void *argument)
{
	struct job *job = argument;
	int reader_ended = job->watcher->reader_ended;
	read_watched_file(job->watcher->workers, &job->entry->file, job->fd, job->path);
	end_job(job);
	eventfd_write(reader_ended, 1);
}

/* Returns false if the file has to be looked at again later. */
static bool start_job(struct watcher *watcher, struct entry *entry, const char *path,
                      bool is_backlog)
{
	int64_t ignored;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0 && errno != ENOENT && !entry->was_unreadable)
		log_warning("Cannot ingest: origin=%s cause=%s", path, strerror(errno));
	entry->was_unreadable = fd < 0;
	if (fd < 0)
		return false;
	struct job *job = xmalloc(sizeof(*job));
	*job = (struct job){ watcher, entry, fd, xasprintf("%s", path), is_backlog };
	entry->is_being_read = true;
	watcher->n_backlog_readers += is_backlog;
	if (file_identity(fd, "", &ignored, &ignored) != entry->file.identity ||
	    !workers_spawn(watcher->workers, "file", run_job, job)) {
		end_job(job);
		return false;
	}
	watcher->n_readers++;
	return true;
}

static void look_at(struct watcher *watcher, const struct folder *folder, const char *name,
                    uint32_t events)
{
	/* Programs that copy files keep theirs hidden until they are whole. */
	if (name[0] == '.')
		return;
	char *path = xasprintf("%s/%s", folder->path, name);
	int64_t size;
	int64_t modified;
	int64_t identity = file_identity(AT_FDCWD, path, &size, &modified);
	struct entry *entry = identity ? map_get(&watcher->entries, &identity) : NULL;
	if (entry && events & (IN_MODIFY | IN_CLOSE_WRITE))
		entry->file.has_writer = !(events & IN_CLOSE_WRITE);
	if (entry && size > 0 && !entry->is_being_read &&
	    (size != entry->size || modified != entry->modified)) {
		bool is_backlog =
			!entry->file.has_writer && llabs(unix_time_ns() - modified) > RECENT_NS;
		if ((!is_backlog || watcher->n_backlog_readers < MAX_BACKLOG_READERS) &&
		    start_job(watcher, entry, path, is_backlog)) {
			entry->size = size;
			entry->modified = modified;
		}
	}
	free(path);
}

static void scan(struct watcher *watcher)
{
	for (struct folder *folder = watcher->folders;
	     folder < watcher->folders + watcher->n_folders; folder++) {
		folder->watch = inotify_add_watch(watcher->inotify, folder->path, EVENTS);
		struct dirent **names = NULL;
		int count = scandir(folder->path, &names, NULL, versionsort);
		for (int i = 0; i < count; i++) {
			look_at(watcher, folder, names[i]->d_name, 0);
			free(names[i]);
		}
		free(names);
	}
}

/* Returns false if some were lost. */
static bool read_events(struct watcher *watcher)
{
	_Alignas(struct inotify_event) char events[64 * KIB];
	ssize_t size = read(watcher->inotify, events, sizeof(events));
	bool is_whole = true;
	const struct inotify_event *event;
	for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof(*event) + event->len)) {
		event = (const void *)(events + at);
		is_whole &= !(event->mask & IN_Q_OVERFLOW);
		for (size_t i = 0; event->len && i < watcher->n_folders; i++)
			if (watcher->folders[i].watch == event->wd)
				look_at(watcher, &watcher->folders[i], event->name, event->mask);
	}
	return is_whole;
}

static void count_ended_readers(struct watcher *watcher)
{
	eventfd_t count = 0;
	eventfd_read(watcher->reader_ended, &count);
	watcher->n_readers -= count;
}

static void watcher_free(struct watcher *watcher)
{
	for (size_t i = 0; i < watcher->n_folders; i++)
		free(watcher->folders[i].path);
	free(watcher->folders);
	map_done(&watcher->entries);
	close(watcher->inotify);
	close(watcher->reader_ended);
	free(watcher);
}

static void watch(void *argument)
{
	enum { STOP, CHANGE, READER };
	struct watcher *watcher = argument;
	for (int64_t next_scan = 0; !watcher->workers->is_stopping;) {
		if (monotonic_ns() >= next_scan) {
			scan(watcher);
			next_scan = monotonic_ns() + RESCAN_INTERVAL_NS;
		}
		struct pollfd fds[] = { [STOP] = { watcher->workers->stop_fd, POLLIN, 0 },
			                [CHANGE] = { watcher->inotify, POLLIN, 0 },
			                [READER] = { watcher->reader_ended, POLLIN, 0 } };
		poll(fds, ARRAY_SIZE(fds),
		     (int)MAX((next_scan - monotonic_ns()) / NS_PER_MS + 1, 0));
		if (fds[READER].revents)
			count_ended_readers(watcher);
		if (fds[READER].revents || (fds[CHANGE].revents && !read_events(watcher)))
			next_scan = 0;
		/* Meanwhile the kernel merges the events of a busy writer. */
		if (fds[CHANGE].revents)
			poll(&fds[STOP], 1, EVENT_PAUSE_MS);
	}
	while (watcher->n_readers > 0)
		count_ended_readers(watcher);
	watcher_free(watcher);
}

static void load_memo(void *context, int64_t identity, struct bytes value)
{
	struct entry *entry = map_get(&((struct watcher *)context)->entries, &identity);
	bytes_take_copy(&value, &entry->file.memo, sizeof(entry->file.memo));
}

int watcher_start(struct workers *workers, char *const *folders, size_t count, struct error *error)
{
	if (count == 0)
		return 0;
	struct watcher *watcher = xmalloc(sizeof(*watcher));
	*watcher = (struct watcher){ .workers = workers,
		                     .inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
		                     .reader_ended = eventfd(0, EFD_CLOEXEC),
		                     .entries = MAP_OF(entry) };
	char *store = realpath(workers->sources->store->folder, NULL);
	for (size_t i = 0; i < count && error->code == 0; i++) {
		char *path = watcher->inotify >= 0 ? realpath(folders[i], NULL) : NULL;
		if (!path || inotify_add_watch(watcher->inotify, path, EVENTS) < 0)
			error_set(error, -errno, "cannot watch %s: %s", folders[i],
			          strerror(errno));
		else if (store && strcmp(path, store) == 0)
			error_set(error, -EINVAL, "cannot watch %s: it is the store", folders[i]);
		ARRAY_PUSH(watcher->folders, watcher->n_folders)->path = path;
	}
	free(store);
	if (error->code == 0 &&
	    memo_visit(workers->sources->store, MEMO_WATCHED_FILE, load_memo, watcher, error) ==
	            0 &&
	    workers_spawn(workers, "watcher", watch, watcher))
		return 0;
	watcher_free(watcher);
	return error_set(error, -EAGAIN, "cannot start watching");
}
