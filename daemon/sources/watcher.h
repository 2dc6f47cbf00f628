/* Ingests the files of a folder as they appear, grow or rotate, on workers of its own. */
#pragma once

#include "daemon/sources/workers.h"

/* It runs until the workers stop. */
int watcher_start(struct workers *workers, char *const *folders, size_t count, struct error *error);
