#pragma once

#include <stddef.h>

#include "pipeline/base/error.h"

/* A UTF-8 file, or with "-" standard input, as a string to free and without any byte order mark.
 * NULL on failure. */
char *text_file_read(const char *path, size_t max_size, struct error *error);
