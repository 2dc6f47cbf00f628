#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Chooses a UTF-8 locale, which wcwidth() and the line editor need whatever LANG says. */
void terminal_use_utf8(void);

/* The width in columns, or 0 if the descriptor is not a terminal. */
size_t terminal_width(int fd);

/* Whether standard output is a terminal whose user has not asked for no colour. */
bool terminal_takes_colour(void);
