/* Preloaded into gtraced, this fails the FAIL_WRITE-th of its writes to a store's files, in the way
 * that FAIL_HOW names: EIO, ENOSPC, or short. It says so on standard error. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static bool is_store_file(int fd)
{
	char link[32];
	char path[4096];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t size = readlink(link, path, sizeof(path));
	return size > 4 && memcmp(path + size - 4, ".mdb", 4) == 0;
}

static bool fails_by(const char *how)
{
	const char *wanted = getenv("FAIL_HOW");
	return wanted && strcmp(wanted, how) == 0;
}

static bool fails(int fd, const char *call)
{
	static atomic_long count;
	const char *nth = getenv("FAIL_WRITE");
	if (!nth || !is_store_file(fd) || ++count != strtol(nth, NULL, 10))
		return false;
	dprintf(STDERR_FILENO, "injected: %s\n", call);
	errno = fails_by("ENOSPC") ? ENOSPC : EIO;
	return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
	if (!fails(fd, "pwrite"))
		return syscall(SYS_pwrite64, fd, data, size, offset);
	/* A write within one sector, such as LMDB's commit record, is never torn. */
	return fails_by("short") && size > 512 ? syscall(SYS_pwrite64, fd, data, size / 2, offset)
	                                       : -1;
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
	return pwrite(fd, data, size, offset);
}

ssize_t writev(int fd, const struct iovec *pieces, int count)
{
	if (!fails(fd, "writev"))
		return syscall(SYS_writev, fd, pieces, count);
	return fails_by("short") ? syscall(SYS_write, fd, pieces->iov_base, pieces->iov_len / 2)
	                         : -1;
}

ssize_t write(int fd, const void *data, size_t size)
{
	return fails(fd, "write") ? -1 : syscall(SYS_write, fd, data, size);
}

int fdatasync(int fd)
{
	return fails(fd, "fdatasync") ? -1 : (int)syscall(SYS_fdatasync, fd);
}

int fsync(int fd)
{
	return fails(fd, "fsync") ? -1 : (int)syscall(SYS_fsync, fd);
}

int fallocate(int fd, int mode, off_t offset, off_t size)
{
	return fails(fd, "fallocate") ? -1 : (int)syscall(SYS_fallocate, fd, mode, offset, size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
