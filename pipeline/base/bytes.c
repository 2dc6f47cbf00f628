#include "pipeline/base/bytes.h"

bool bytes_parse_integer(struct bytes digits, uint64_t *value)
{
	uint64_t sum = 0;
	bool negative = bytes_start_with(digits, "-");
	digits.at += negative;
	for (const uint8_t *at = digits.at; at < digits.end; at++) {
		if (*at < '0' || *at > '9')
			return false;
		sum = sum * 10 + (uint64_t)(*at - '0');
	}
	*value = negative ? 0 - sum : sum;
	return bytes_size(digits) > 0;
}

size_t varint_read_slowly(const uint8_t *at, const uint8_t *end, uint64_t *value)
{
	uint64_t sum = 0;
	for (size_t i = 0; i < VARINT_MAX_SIZE && at + i < end; i++) {
		sum |= (uint64_t)(at[i] & 0x7f) << (7 * i);
		if (at[i] < 0x80) {
			*value = sum;
			return i + 1;
		}
	}
	return 0;
}

void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
	uint8_t *end = varint_write(buffer_add(buffer, VARINT_MAX_SIZE), value);
	buffer->size = (size_t)(end - buffer->data);
}

void buffer_put_decimal(struct buffer *buffer, uint64_t value)
{
	char digits[20];
	size_t start = sizeof(digits);
	do
		digits[--start] = (char)('0' + value % 10);
	while (value /= 10);
	buffer_append(buffer, digits + start, sizeof(digits) - start);
}

void buffer_put_sized(struct buffer *buffer, struct bytes bytes)
{
	buffer_put_varint(buffer, bytes_size(bytes));
	buffer_append(buffer, bytes.at, bytes_size(bytes));
}
