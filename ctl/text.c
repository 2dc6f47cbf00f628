#include "ctl/text.h"

#include <string.h>
#include <wchar.h>

/* Not mbrtowc(), which is slower and lets through values above U+10FFFF. */
size_t text_decode(const char *text, size_t size, uint32_t *ret_character)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	*ret_character = bytes[0] < 0x80 ? bytes[0] : TEXT_INVALID;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 1;
	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	if (length > size)
		return 1;
	uint32_t character = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 1;
		character = character << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = character >= 0xd800 && character <= 0xdfff;
	if (character < smallest[length] || character > 0x10ffff || surrogate)
		return 1;
	*ret_character = character;
	return length;
}

bool text_is_control(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
	       character == 0x061c || character == 0x200e || character == 0x200f ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

void text_append_visible(struct buffer *out, const char *text, size_t size)
{
	for (size_t at = 0; at < size;) {
		uint32_t character;
		size_t length = text_decode(text + at, size - at, &character);
		if (character != TEXT_INVALID && !text_is_control(character))
			buffer_append(out, text + at, length);
		else if (character == '\n')
			text_append(out, "\\n");
		else if (character == '\r')
			text_append(out, "\\r");
		else if (character == '\t')
			text_append(out, "\\t");
		else if (length == 1)
			buffer_printf(out, "\\x%02x", (uint8_t)text[at]);
		else
			buffer_printf(out, "\\u%04x", character);
		at += length;
	}
}

static size_t character_width(uint32_t character)
{
	/* Terminals draw a character that the C library does not know as one box. */
	int width = character < 0x80 ? 1 : wcwidth((wchar_t)character);
	return width < 0 ? 1 : (size_t)width;
}

size_t text_width(const char *text, size_t size)
{
	size_t width = 0;
	for (size_t at = 0; at < size;) {
		uint32_t character;
		at += text_decode(text + at, size - at, &character);
		width += character_width(character);
	}
	return width;
}

size_t text_fit(const char *text, size_t size, size_t width)
{
	size_t used = 0;
	for (size_t at = 0; at < size;) {
		uint32_t character;
		size_t length = text_decode(text + at, size - at, &character);
		used += character_width(character);
		if (used > width)
			return at;
		at += length;
	}
	return size;
}

void text_append(struct buffer *out, const char *string)
{
	buffer_append(out, string, strlen(string));
}

void text_append_repeated(struct buffer *out, char character, size_t count)
{
	memset(buffer_reserve(out, count), character, count);
	out->size += count;
}

void text_append_hex(struct buffer *out, const void *bytes, size_t size)
{
	static const uint8_t digits[] = "0123456789abcdef";
	const uint8_t *from = bytes;
	uint8_t *to = buffer_reserve(out, 2 * size);
	for (size_t i = 0; i < size; i++) {
		*to++ = digits[from[i] >> 4];
		*to++ = digits[from[i] & 15];
	}
	out->size += 2 * size;
}
