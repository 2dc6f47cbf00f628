#include "ctl/progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "ctl/terminal.h"
#include "ctl/text.h"
#include "ctl/unit.h"

#define BAR_WIDTH 30
#define WIDTH_WITH_BAR 76
#define ERASE_TO_END "\033[K"

static double started;
static bool drawn;

static double now_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void append_bar(struct buffer *line, double fraction)
{
	size_t filled = (size_t)(fraction * BAR_WIDTH);
	text_append_char(line, '[');
	text_append_repeated(line, '#', filled);
	text_append_repeated(line, '.', BAR_WIDTH - filled);
	text_append(line, "] ");
}

void progress_start(void)
{
	started = now_seconds();
}

void progress_draw(uint64_t bytes, uint64_t total)
{
	size_t width = terminal_width(STDERR_FILENO);
	if (width == 0)
		return;

	struct buffer line = { 0 };
	if (total > 0) {
		double fraction = bytes < total ? (double)bytes / (double)total : 1;
		if (width >= WIDTH_WITH_BAR)
			append_bar(&line, fraction);
		buffer_printf(&line, "%3d%%  ", (int)(fraction * 100));
	}
	unit_append_bytes(&line, (double)bytes);
	if (total > 0) {
		text_append(&line, " of ");
		unit_append_bytes(&line, (double)total);
	}
	text_append(&line, "  ");
	unit_append_bytes(&line, (double)bytes / (now_seconds() - started));
	text_append(&line, "/s");

	/* A line that wrapped could not be drawn over. */
	int shown = (int)(line.size < width ? line.size : width - 1);
	fprintf(stderr, "\r%.*s" ERASE_TO_END, shown, (const char *)line.data);
	drawn = true;
	buffer_done(&line);
}

void progress_clear(void)
{
	if (drawn)
		fputs("\r" ERASE_TO_END, stderr);
	drawn = false;
}
