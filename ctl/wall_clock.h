#pragma once

#include <stdbool.h>

#define UNIX_TIME_SIZE 48

/* Writes "2025-03-01 14:02:11.5", "2025-03-01T13:02:11Z" or "14:02" as "@1740834131.5". A time with
 * no date is the latest that has passed. Returns false if the text is no such time. */
bool wall_clock_to_unix(const char *text, char unix_time[UNIX_TIME_SIZE]);
