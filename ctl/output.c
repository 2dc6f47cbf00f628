#include "ctl/output.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/progress.h"
#include "ctl/text.h"

#define FULL_SIZE (64 * KIB)

static struct buffer pending;

static void print_message(const char *prefix, const char *text, size_t size)
{
	struct buffer line = { 0 };
	text_append(&line, prefix);
	text_append_visible(&line, text, size);
	text_append_char(&line, '\n');
	progress_clear();
	fwrite(line.data, 1, line.size, stderr);
	buffer_done(&line);
}

static _Noreturn void exit_after_write_error(int cause)
{
	if (cause == EPIPE)
		exit(EXIT_SUCCESS);
	fprintf(stderr, "gtracectl: Cannot write to standard output: %s\n", strerror(cause));
	exit(EXIT_FAILURE);
}

struct buffer *output_buffer(void)
{
	return &pending;
}

void output_flush(void)
{
	if (pending.size > 0)
		progress_clear();
	for (size_t done = 0; done < pending.size;) {
		ssize_t written = write(STDOUT_FILENO, pending.data + done, pending.size - done);
		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN) /* whoever shares the pipe made it non-blocking */
			poll(&(struct pollfd){ .fd = STDOUT_FILENO, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			exit_after_write_error(errno);
	}
	pending.size = 0;
}

void output_flush_if_full(void)
{
	if (pending.size >= FULL_SIZE)
		output_flush();
}

void output_note(const char *text, size_t size)
{
	output_flush();
	print_message("note: ", text, size);
}

void output_error(const char *message)
{
	output_flush();
	print_message("gtracectl: ", message, strlen(message));
}
