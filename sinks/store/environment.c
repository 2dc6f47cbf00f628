#include "sinks/store/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "sinks/store/txn.h"

#define MAX_READERS 2048
#define MAX_MAP_SIZE ((int64_t)16 << 40)
#define DATA_FILE "data.mdb"
#define COMPACTED_FILE "compacted.mdb"
/* LMDB's own database: a transaction's id, to a count and the pages it freed. */
#define FREE_LIST 0
#define RESERVE_STEP ((int64_t)(4 * MIB))
/* A filesystem that copies on write needs free space even to fill what was set aside. */
#define LOW_DISK ((int64_t)(128 * MIB))

struct context {
	int fd;
	int64_t page_size;
	int64_t map_size;
	int64_t reserved; /* the disk holds room for the file up to here */
	bool can_reserve;
	atomic_llong evicts_before;
	atomic_bool is_broken;
};

static struct context *context_of(MDB_env *environment)
{
	return mdb_env_get_userctx(environment);
}

static int64_t disk_available(const struct context *context)
{
	struct statvfs disk;
	return fstatvfs(context->fd, &disk) == 0 ? (int64_t)(disk.f_bavail * disk.f_frsize) : 0;
}

int environment_fail(MDB_env *environment, int rc, const char *action, struct error *error)
{
	struct context *context = environment ? context_of(environment) : NULL;
	if (context && rc == MDB_PANIC)
		context->is_broken = true;
	/* LMDB reports a short write as EIO. */
	if (context && rc == EIO && disk_available(context) < (int64_t)MIB)
		rc = ENOSPC;
	if (rc == MDB_MAP_FULL)
		return error_set(error, -ENOSPC, "cannot %s the store: it has reached --max-size",
		                 action);
	if (rc == MDB_INVALID || rc == MDB_CORRUPTED || rc == MDB_PAGE_NOTFOUND)
		return error_set(error, -EBADMSG, "the store is damaged: %s", mdb_strerror(rc));
	if (rc == MDB_PANIC)
		return error_set(error, -EIO,
		                 "cannot %s the store since a write failed; restart gtraced",
		                 action);
	int code = rc < 0 ? -EIO : rc == EDQUOT || rc == EFBIG ? -ENOSPC : -rc;
	return error_set(error, code, "cannot %s the store: %s", action, mdb_strerror(rc));
}

/* The map costs only address space, so it is made once, as large as the file could ever be. */
static int open_files(MDB_env *environment, const char *folder, int64_t max_size, unsigned flags)
{
	struct statvfs disk;
	if (statvfs(folder, &disk) < 0)
		return errno;
	int64_t size = MIN((int64_t)(disk.f_blocks * disk.f_frsize), MAX_MAP_SIZE);
	size = max_size ? MIN(max_size, MAX_MAP_SIZE) : MAX(size, (int64_t)(1024 * MIB));
	struct context *context = context_of(environment);
	MDB_envinfo info;
	MDB_stat stat;
	int rc = mdb_env_set_mapsize(environment, (size_t)size / (64 * KIB) * (64 * KIB));
	rc = rc ? rc : mdb_env_set_maxreaders(environment, MAX_READERS);
	rc = rc ? rc : mdb_env_open(environment, folder, MDB_NOTLS | flags, 0600);
	rc = rc ? rc : mdb_env_get_fd(environment, &context->fd);
	rc = rc ? rc : mdb_env_info(environment, &info);
	rc = rc ? rc : mdb_env_stat(environment, &stat);
	if (rc != 0)
		return rc;
	context->page_size = stat.ms_psize;
	context->map_size = (int64_t)info.me_mapsize;
	return fcntl(context->fd, F_SETFD, FD_CLOEXEC) == 0 ? 0 : errno;
}

static MDB_env *open_with(const char *folder, int64_t max_size, unsigned flags, struct error *error)
{
	MDB_env *environment = NULL;
	or_die(mdb_env_create(&environment) == 0 ? environment : NULL);
	struct context *context = xcalloc(1, sizeof(*context));
	context->can_reserve = true;
	mdb_env_set_userctx(environment, context);
	int rc = open_files(environment, folder, max_size, flags);
	if (rc == 0)
		return environment;
	environment_fail(NULL, rc, "open", error);
	environment_close(environment);
	return NULL;
}

/* LMDB maps the lock file, where a hole on a full disk would be a crash. Closing that file drops
 * LMDB's locks, so this comes first. */
static int make_lock_file(const char *folder)
{
	char *path = xasprintf("%s/lock.mdb", folder);
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	int rc = fd < 0 ? errno : posix_fallocate(fd, 0, LOCK_FILE_SIZE);
	if (fd >= 0)
		close(fd);
	free(path);
	path = xasprintf("%s/" COMPACTED_FILE, folder);
	unlink(path); /* left by a crash */
	free(path);
	return rc;
}

MDB_env *environment_open(const char *folder, int64_t max_size, struct error *error)
{
	int rc = make_lock_file(folder);
	if (rc != 0)
		environment_fail(NULL, rc, "open", error);
	MDB_env *environment = rc == 0 ? open_with(folder, max_size, 0, error) : NULL;
	if (environment)
		environment_drop_stale_readers(environment);
	return environment;
}

void environment_close(MDB_env *environment)
{
	if (!environment)
		return;
	free(context_of(environment));
	mdb_env_close(environment);
}

int64_t environment_size(MDB_env *environment)
{
	struct stat file;
	return fstat(context_of(environment)->fd, &file) == 0 ? file.st_size : 0;
}

int64_t environment_used(MDB_env *environment)
{
	MDB_stat stat = { 0 };
	mdb_env_stat(environment, &stat);
	return (int64_t)((stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages) *
	                 stat.ms_psize);
}

static int64_t end_of_pages(MDB_env *environment)
{
	MDB_envinfo info = { 0 };
	mdb_env_info(environment, &info);
	return (int64_t)(info.me_last_pgno + 1) * context_of(environment)->page_size;
}

int environment_copy(MDB_env *environment, int fd, struct error *error)
{
	int rc = mdb_env_copyfd2(environment, fd, MDB_CP_COMPACT);
	return rc == 0 ? 0 : environment_fail(NULL, rc, "copy", error);
}

int environment_compact(MDB_env *environment, int folder, struct error *error)
{
	int fd = openat(folder, COMPACTED_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0)
		return environment_fail(NULL, errno, "copy", error);
	if (environment_copy(environment, fd, error) == 0 &&
	    (fsync(fd) < 0 || renameat(folder, COMPACTED_FILE, folder, DATA_FILE) < 0 ||
	     fsync(folder) < 0))
		environment_fail(NULL, errno, "copy", error);
	close(fd);
	unlinkat(folder, COMPACTED_FILE, 0);
	return error->code;
}

bool environment_is_broken(MDB_env *environment)
{
	return context_of(environment)->is_broken;
}

void environment_drop_stale_readers(MDB_env *environment)
{
	mdb_reader_check(environment, NULL);
}

void environment_evict_readers(MDB_env *environment, int64_t begun_before)
{
	context_of(environment)->evicts_before = begun_before;
}

bool environment_has_evicted(MDB_env *environment, int64_t begun_at)
{
	return begun_at < context_of(environment)->evicts_before;
}

struct fresh_space environment_reserve(MDB_env *environment, int64_t wanted)
{
	struct context *context = context_of(environment);
	int64_t end = end_of_pages(environment);
	int64_t available = disk_available(context);
	int64_t goal = MIN(roundup(end + wanted, RESERVE_STEP), context->map_size);
	if (context->reserved == 0) { /* an earlier run may have set some aside */
		struct stat file;
		context->reserved = fstat(context->fd, &file) == 0 ? file.st_blocks * 512 : 0;
		available += context->reserved;
		context->reserved = 0;
	}
	goal = MIN(goal, context->reserved + available - MIN(available, 16 * context->page_size));
	if (context->can_reserve && goal > context->reserved) {
		if (fallocate(context->fd, FALLOC_FL_KEEP_SIZE, context->reserved,
		              goal - context->reserved) == 0)
			context->reserved = goal;
		else
			context->can_reserve = errno != EOPNOTSUPP;
	}
	int64_t limit = context->can_reserve ? context->reserved : end + disk_available(context);
	return (struct fresh_space){ .size = MAX(MIN(limit, context->map_size) - end, 0),
		                     .is_certain = context->can_reserve && available > LOW_DISK,
		                     .is_capped = limit >= context->map_size };
}

int64_t environment_spare_reserve(MDB_env *environment)
{
	const struct context *context = context_of(environment);
	return disk_available(context) > 2 * LOW_DISK
	               ? context->reserved - environment_size(environment)
	               : 0;
}

bool environment_release_reserve(MDB_env *environment)
{
	struct context *context = context_of(environment);
	struct stat file;
	if (fstat(context->fd, &file) < 0 || ftruncate(context->fd, file.st_size) < 0)
		return false;
	context->reserved = file.st_size;
	return true;
}

/* Returns false if it cannot be read. */
static bool visit_free_list(MDB_txn *txn, void (*visit)(void *context, size_t id, MDB_val pages),
                            void *context)
{
	MDB_cursor *cursor;
	MDB_val key;
	MDB_val pages;
	int rc = mdb_cursor_open(txn, FREE_LIST, &cursor);
	if (rc != 0)
		return false;
	while ((rc = mdb_cursor_get(cursor, &key, &pages, MDB_NEXT)) == 0) {
		size_t id;
		memcpy(&id, key.mv_data, sizeof(id));
		visit(context, id, pages);
	}
	mdb_cursor_close(cursor);
	return rc == MDB_NOTFOUND;
}

static size_t word_at(MDB_val words, size_t index)
{
	size_t word;
	memcpy(&word, (const char *)words.mv_data + index * sizeof(word), sizeof(word));
	return word;
}

struct census {
	size_t oldest_reader, last_commit;
	int64_t page_size;
	struct free_space space;
};

/* A line of "pid thread txnid", after one of titles. */
static int note_reader(const char *line, void *context)
{
	struct census *census = context;
	const char *last_word = strrchr(line, ' ');
	size_t id = last_word ? strtoull(last_word, NULL, 10) : 0;
	if (id > 0)
		census->oldest_reader = MIN(census->oldest_reader, id);
	return 0;
}

static void count_free_pages(void *context, size_t id, MDB_val pages)
{
	struct census *census = context;
	int64_t *sum = id >= census->oldest_reader ? &census->space.after_readers
	               : id >= census->last_commit ? &census->space.after_a_commit
	                                           : &census->space.now;
	*sum += (int64_t)word_at(pages, 0) * census->page_size;
}

struct free_space environment_free_space(MDB_env *environment)
{
	struct census census = { .oldest_reader = SIZE_MAX,
		                 .page_size = context_of(environment)->page_size };
	MDB_txn *txn;
	mdb_reader_list(environment, note_reader, &census);
	if (mdb_txn_begin(environment, NULL, MDB_RDONLY, &txn) == 0) {
		census.last_commit = mdb_txn_id(txn);
		visit_free_list(txn, count_free_pages, &census);
		mdb_txn_abort(txn);
	}
	return census.space;
}

/* LMDB never writes a page that was freed in the transaction that took it, so a sound file can end
 * early. */
struct missing_pages {
	size_t first;
	int64_t count;
};

static void excuse_free_pages(void *context, size_t id, MDB_val pages)
{
	(void)id;
	struct missing_pages *missing = context;
	/* They are in falling order. */
	for (size_t i = 1; i <= word_at(pages, 0) && word_at(pages, i) >= missing->first; i++)
		missing->count--;
}

static bool is_whole(MDB_env *environment, struct txn *txn)
{
	int64_t page_size = context_of(environment)->page_size;
	int64_t n_pages = environment_size(environment) / page_size;
	struct missing_pages missing = { (size_t)n_pages,
		                         end_of_pages(environment) / page_size - n_pages };
	return visit_free_list(txn->txn, excuse_free_pages, &missing) && missing.count <= 0;
}

static sigjmp_buf after_crash;

static void survive_crash(int number)
{
	siglongjmp(after_crash, number);
}

static void inspect_safely(MDB_env *environment, struct txn *txn, void (*inspect)(struct txn *txn))
{
	static const int crashes[] = { SIGBUS, SIGSEGV, SIGABRT, SIGFPE };
	struct sigaction usual[ARRAY_SIZE(crashes)];
	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
		sigaction(crashes[i], &(struct sigaction){ .sa_handler = survive_crash },
		          &usual[i]);
	if (sigsetjmp(after_crash, true) == 0 && is_whole(environment, txn))
		inspect(txn);
	else
		error_set(txn->error, -EBADMSG,
		          "the store is damaged: " DATA_FILE " has been cut short or overwritten; "
		          "restore a backup, or move the folder away to start afresh");
	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
		sigaction(crashes[i], &usual[i], NULL);
}

int environment_probe(const char *folder, void (*inspect)(struct txn *txn), struct error *error)
{
	char *path = xasprintf("%s/" DATA_FILE, folder);
	struct stat file;
	bool exists = stat(path, &file) == 0 && file.st_size > 0;
	free(path);
	MDB_env *environment = exists ? open_with(folder, 0, MDB_RDONLY | MDB_NOLOCK, error) : NULL;
	struct txn txn = { 0 };
	if (environment && txn_begin(&txn, environment, false, error) == 0)
		inspect_safely(environment, &txn, inspect);
	txn_abort(&txn);
	environment_close(environment);
	return error->code;
}
