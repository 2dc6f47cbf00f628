/* Exporting a window, for the commands that do it on the side. */
#pragma once

#include <stdint.h>

#include "ctl/arguments.h"

/* Writes [since, until), in trace nanoseconds, to `path` as a Perfetto trace. Of the arguments,
 * only the socket is used. A NULL session is the default one. */
int export_window(const struct arguments *arguments, const char *session, int64_t since,
                  int64_t until, const char *path, struct error *error);
