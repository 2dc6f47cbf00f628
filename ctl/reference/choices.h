#pragma once

#include <stddef.h>

/* The values that an option's help lists, as in "Only these: a (default), b or c; may be repeated".
 * Gives none if it is no such list. Free the array and each of its strings. */
char **choices_in(const char *help, size_t *ret_count);
