#pragma once

#include <stddef.h>

/* Chooses a UTF-8 locale, which wcwidth() and the line editor need whatever LANG says. */
void terminal_use_utf8(void);

/* The width in columns, or 0 if the descriptor is not a terminal. */
size_t terminal_width(int fd);
