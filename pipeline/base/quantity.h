/* Durations and sizes as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Such as "0s", "250us", "16.7ms", "1.5s", "10m", "2h" or "7d", up to 1000 days. */
bool parse_span(const char *text, int64_t *ns);
/* Likewise for a setting, which is at least 1 ms. Returns 0 for anything else. */
int64_t parse_duration(const char *text);
/* Such as "4096", "64K", "1.5GiB" or "20 GB". K, M, G and T count in 1024s, unless a bare B
 * follows. */
bool parse_size(const char *text, int64_t *bytes);

bool string_ends_with(const char *string, const char *suffix);
/* What a column's name says of its numbers: "ns", "bytes", "pct" or NULL. */
const char *unit_of_column(const char *name);
