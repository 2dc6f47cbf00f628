#pragma once

#include "sinks/store/reader.h"

/* Sets `since`, and if the range has ended, which it returns, `until`. */
bool marks_find_range(struct reader *reader, const char *name, int64_t *since, int64_t *until,
                      struct error *error);
