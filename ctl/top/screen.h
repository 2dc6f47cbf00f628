/* Writing on the terminal, through ncurses. Everything is cut off at the screen's edges. */
#pragma once

#include <curses.h>

#include "ctl/unit.h"
#include "pipeline/base/error.h"

enum ink {
	INK_PLAIN,
	INK_FAINT,
	INK_STRONG,
	INK_BAR,
	INK_SORTED,
	INK_CPU,
	INK_GPU,
	INK_GOOD,
	INK_WARNING,
	INK_BAD,
};

/* Standard error goes nowhere meanwhile, as a report's notes would tear the screen. */
int screen_open(struct error *error);
void screen_close(void);

/* Where the next text goes. */
struct pen {
	int y, x;
};

/* The text must be safe for a terminal. It takes `width` columns, at the right of them if that is
 * negative, or with 0 as many as it needs. */
void pen_write(struct pen *pen, int width, enum ink ink, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
/* These two write "-" for NAN. */
void pen_number(struct pen *pen, int width, enum ink ink, int decimals, double value);
void pen_quantity(struct pen *pen, int width, enum ink ink, enum unit unit, double value);
void pen_meter(struct pen *pen, int width, enum ink ink, double percent);
/* One column, whose height is that percentage. */
void pen_level(struct pen *pen, enum ink ink, double percent);

static inline int pen_room(const struct pen *pen)
{
	return COLS - pen->x;
}

static inline void pen_next_line(struct pen *pen)
{
	*pen = (struct pen){ pen->y + 1, 0 };
}
