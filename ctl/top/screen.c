#include "ctl/top/screen.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/failure.h"
#include "ctl/text.h"

static const struct {
	short color; /* -1 for the terminal's own */
	attr_t attributes;
} inks[] = {
	[INK_PLAIN] = { -1, A_NORMAL },
	[INK_FAINT] = { -1, A_DIM },
	[INK_STRONG] = { -1, A_BOLD },
	[INK_BAR] = { -1, A_REVERSE },
	[INK_SORTED] = { COLOR_CYAN, A_REVERSE | A_BOLD },
	[INK_CPU] = { COLOR_CYAN, A_NORMAL },
	[INK_GPU] = { COLOR_MAGENTA, A_NORMAL },
	[INK_GOOD] = { COLOR_GREEN, A_NORMAL },
	[INK_WARNING] = { COLOR_YELLOW, A_NORMAL },
	[INK_BAD] = { COLOR_RED, A_BOLD },
};

static SCREEN *screen;
static bool is_colored;
static int real_stderr;

int screen_open(struct error *error)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_set(
			error, FAILURE_USAGE,
			"'top' needs a terminal. For a script, use 'cpu', 'gpu', 'memory' or "
			"'frames' with --last");
	screen = newterm(NULL, stdout, stdin);
	if (!screen || !tigetstr("cup")) {
		endwin();
		return error_set(
			error, FAILURE_OTHER,
			"Cannot draw on this kind of terminal. Set TERM, such as to xterm");
	}
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	curs_set(0);
	const char *no_color = getenv("NO_COLOR");
	is_colored = !(no_color && *no_color) && has_colors() && start_color() == OK &&
	             use_default_colors() == OK;
	for (size_t ink = 0; is_colored && ink < ARRAY_SIZE(inks); ink++)
		init_pair((short)(ink + 1), inks[ink].color, -1);

	int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	real_stderr = dup(STDERR_FILENO);
	dup2(nowhere, STDERR_FILENO);
	close(nowhere);
	return 0;
}

void screen_close(void)
{
	endwin();
	delscreen(screen);
	dup2(real_stderr, STDERR_FILENO);
	close(real_stderr);
}

static void put(struct pen *pen, const char *text, size_t size)
{
	size_t fitting = text_fit(text, size, (size_t)MAX(pen_room(pen), 0));
	if (fitting > 0)
		mvaddnstr(pen->y, pen->x, text, (int)fitting);
	pen->x += (int)text_width(text, size);
}

static void pad(struct pen *pen, int width)
{
	for (; width > 0; width--)
		put(pen, " ", 1);
}

void pen_write(struct pen *pen, int width, enum ink ink, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	size_t size = strlen(text);
	int room = width ? abs(width) : (int)text_width(text, size);
	bool is_cut = (int)text_width(text, size) > room;
	if (is_cut)
		size = text_fit(text, size, (size_t)room - 1);
	int spare = room - is_cut - (int)text_width(text, size);

	attr_set(inks[ink].attributes, is_colored ? (short)(ink + 1) : 0, NULL);
	pad(pen, width < 0 ? spare : 0);
	put(pen, text, size);
	put(pen, "…", is_cut ? strlen("…") : 0);
	pad(pen, width < 0 ? 0 : spare);
	free(text);
}

void pen_number(struct pen *pen, int width, enum ink ink, int decimals, double value)
{
	if (isnan(value))
		pen_write(pen, width, INK_FAINT, "-");
	else
		pen_write(pen, width, ink, "%.*f", decimals, value);
}

void pen_quantity(struct pen *pen, int width, enum ink ink, enum unit unit, double value)
{
	struct buffer text = { 0 };
	unit_append(&text, unit, &(msgpack_object){ MSGPACK_OBJECT_FLOAT64, .via.f64 = value });
	if (isnan(value))
		pen_write(pen, width, INK_FAINT, "-");
	else
		pen_write(pen, width, ink, "%.*s", (int)text.size, (const char *)text.data);
	buffer_done(&text);
}

/* Of that many steps; 0 for NAN. */
static int steps_of(double percent, int steps)
{
	return (int)lround(fmin(fmax(percent, 0), 100) * steps / 100);
}

void pen_meter(struct pen *pen, int width, enum ink ink, double percent)
{
	int halves = steps_of(percent, 2 * width);
	for (int i = 0; i < width; i++, halves -= 2) {
		if (halves > 0)
			pen_write(pen, 1, ink, "%s", halves > 1 ? "━" : "╸");
		else
			pen_write(pen, 1, INK_FAINT, "·");
	}
}

void pen_level(struct pen *pen, enum ink ink, double percent)
{
	static const char *const levels[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	pen_write(pen, 1, ink, "%s", isnan(percent) ? " " : levels[steps_of(percent, 7)]);
}
