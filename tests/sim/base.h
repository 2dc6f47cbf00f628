/* Units, allocation and fatal errors. The simulator shares no code with the daemon, so that a
 * mistake in one cannot hide the same mistake in the other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#define US INT64_C(1000)
#define MS (1000 * US)
#define SECOND (1000 * MS)
#define NEVER INT64_MAX

void die(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
/* Like snprintf, for text that may be cut short. Zeroes the rest of the buffer. */
void format_text(char *text, size_t size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
