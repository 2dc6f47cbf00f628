/* Text that came from a trace: any bytes at all, which must never act on a terminal. */
#pragma once

#include <stdbool.h>

#include "pipeline/base/memory.h"

#define TEXT_INVALID UINT32_MAX

/* Reads one UTF-8 character and returns its size. A byte that starts none gives TEXT_INVALID. */
size_t text_decode(const char *text, size_t size, uint32_t *ret_character);

/* C0, DEL, C1, the line separators and the marks that reorder bidirectional text. */
bool text_is_control(uint32_t character);

/* Appends the text with control characters and invalid bytes written as \n, \x1b or \u202e. */
void text_append_visible(struct buffer *out, const char *text, size_t size);

/* Terminal columns taken by text that text_append_visible() wrote. */
size_t text_width(const char *text, size_t size);
/* The size of the longest start of such text that takes at most `width` columns. */
size_t text_fit(const char *text, size_t size, size_t width);

void text_append(struct buffer *out, const char *string);
void text_append_repeated(struct buffer *out, char character, size_t count);
void text_append_hex(struct buffer *out, const void *bytes, size_t size);

static inline void text_append_char(struct buffer *out, char character)
{
	*buffer_reserve(out, 1) = (uint8_t)character;
	out->size++;
}
