/* Allocation that does not fail, and a growing byte buffer. Every size that input decides is capped
 * before it gets here, so running out of memory ends the process; the store survives that. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* For what a library allocated. */
void *or_die(void *memory) __attribute__((returns_nonnull));
void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *xstrndup(const char *string, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *xvasprintf(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));

/* Appends one zeroed element to a heap array and gives its address. */
#define ARRAY_PUSH(array, count) \
	((__typeof__(array))array_push(&(array), &(count), sizeof(*(array))))
void *array_push(void *array_address, size_t *count, size_t element_size);

struct buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
};

/* Returns room for `size` more bytes at the end; the caller adds what it used to buffer->size. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size) __attribute__((returns_nonnull));

/* Adds `size` bytes for the caller to fill in. */
static inline void *buffer_add(struct buffer *buffer, size_t size)
{
	if (__builtin_expect(buffer->capacity - buffer->size <= size, 0))
		buffer_reserve(buffer, size);
	buffer->size += size;
	return buffer->data + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size);
/* Leaves a NUL after the text, which buffer->size does not count. */
void buffer_printf(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void buffer_drop_front(struct buffer *buffer, size_t size);
void buffer_done(struct buffer *buffer);
