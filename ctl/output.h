/* Standard output, which carries data, and standard error, which carries everything else. */
#pragma once

#include "pipeline/base/memory.h"

/* Append to this, then call output_flush() or output_flush_if_full(). */
struct buffer *output_buffer(void) __attribute__((returns_nonnull));

/* Ends the process if the write fails: quietly for a closed pipe, else as a failure. That closes
 * the connection, which cancels the request. */
void output_flush(void);
void output_flush_if_full(void);

/* One line on standard error, after the data so far, with control characters made visible. */
void output_note(const char *text, size_t size);
void output_error(const char *message);
