/* The progress bar on standard error. It is drawn only on a terminal. */
#pragma once

#include <stdint.h>

/* Starts the clock that the rate is measured by. */
void progress_start(void);

/* `total` is 0 when it is not known. */
void progress_draw(uint64_t bytes, uint64_t total);

void progress_clear(void);
