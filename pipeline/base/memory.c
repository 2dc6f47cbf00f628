#include "pipeline/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *or_die(void *memory)
{
	if (!memory) {
		fputs("Out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *xmalloc(size_t size)
{
	return or_die(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return or_die(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *memory, size_t size)
{
	return or_die(realloc(memory, size ? size : 1));
}

char *xstrndup(const char *string, size_t length)
{
	return or_die(strndup(string, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *string;
	return or_die(vasprintf(&string, format, arguments) < 0 ? NULL : string);
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *string = xvasprintf(format, arguments);
	va_end(arguments);
	return string;
}

void *array_push(void *array_address, size_t *count, size_t element_size)
{
	uint8_t *array;
	memcpy(&array, array_address, sizeof(array));
	/* The capacity is implied: it doubles whenever the count reaches a power of two. */
	if ((*count & (*count - 1)) == 0) {
		array = xrealloc(array, (*count ? *count * 2 : 1) * element_size);
		memcpy(array_address, &array, sizeof(array));
	}
	return memset(array + (*count)++ * element_size, 0, element_size);
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (!buffer->data || buffer->capacity - buffer->size < size) {
		size_t needed = buffer->size + size;
		size_t grown = buffer->capacity + buffer->capacity / 2 + 64;
		buffer->capacity = needed > grown ? needed : grown;
		buffer->data = xrealloc(buffer->data, buffer->capacity);
	}
	return buffer->data + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	if (size == 0)
		return;
	memcpy(buffer_reserve(buffer, size), data, size);
	buffer->size += size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *string = xvasprintf(format, arguments);
	va_end(arguments);
	buffer_append(buffer, string, strlen(string) + 1);
	buffer->size--;
	free(string);
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
	if (size == 0)
		return;
	buffer->size -= size;
	memmove(buffer->data, buffer->data + size, buffer->size);
}

void buffer_done(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
