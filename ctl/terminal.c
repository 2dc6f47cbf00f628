#include "ctl/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A serial line or a bare pseudo-terminal reports a width of 0. */
#define DEFAULT_WIDTH 80

void terminal_use_utf8(void)
{
	setlocale(LC_CTYPE, "");
	if (strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
}

size_t terminal_width(int fd)
{
	struct winsize size;
	if (ioctl(fd, TIOCGWINSZ, &size) < 0)
		return 0;
	return size.ws_col ? size.ws_col : DEFAULT_WIDTH;
}

bool terminal_takes_colour(void)
{
	const char *no_colour = getenv("NO_COLOR");
	const char *type = getenv("TERM");
	return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
	       !(type && strcmp(type, "dumb") == 0);
}
