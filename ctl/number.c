#include "ctl/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/text.h"

#define UINT64_DIGITS 20

static void append_unsigned(struct buffer *out, uint64_t value)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	/* Twice the size, so that the final copy has a fixed length and needs no call. */
	char digits[2 * UINT64_DIGITS] = { 0 };
	size_t first = UINT64_DIGITS;
	for (; value >= 100; value /= 100) {
		first -= 2;
		memcpy(digits + first, pairs + value % 100 * 2, 2);
	}
	memcpy(digits + first - 2, pairs + value * 2, 2);
	first -= value < 10 ? 1 : 2;
	memcpy(buffer_reserve(out, UINT64_DIGITS), digits + first, UINT64_DIGITS);
	out->size += UINT64_DIGITS - first;
}

/* Steele and White's free-format printing: emit digits until what remains is within half a unit in
 * the last place. From 1e-4 to 2^53 the fraction fits exactly in 128 bits of fixed point. */
static void append_positional(struct buffer *out, double value)
{
	int exponent;
	__uint128_t rest = (uint64_t)(frexp(value, &exponent) * 0x1p54);
	int point = 54 - exponent;
	__uint128_t one = (__uint128_t)1 << point;
	__uint128_t margin = 1;

	append_unsigned(out, (uint64_t)(rest >> point));
	text_append_char(out, '.');
	rest &= one - 1;
	for (;;) {
		rest *= 10;
		margin *= 10;
		int digit = (int)(rest >> point);
		rest &= one - 1;
		if (rest < margin || one - rest < margin) {
			bool round_up = 2 * rest > one || (2 * rest == one && digit % 2);
			text_append_char(out, (char)('0' + digit + round_up));
			return;
		}
		text_append_char(out, (char)('0' + digit));
	}
}

/* Very large and very small values are rare enough in traces to leave to the C library. */
static void append_extreme(struct buffer *out, double value)
{
	char text[32];
	for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			break;
	}
	text_append(out, text);
	if (!strpbrk(text, ".e"))
		text_append(out, ".0");
}

static void append_double(struct buffer *out, double value)
{
	if (isnan(value)) {
		text_append(out, "NaN");
		return;
	}
	if (signbit(value))
		text_append_char(out, '-');
	value = fabs(value);
	if (isinf(value))
		text_append(out, "Inf");
	else if (value == 0 || (value >= 1e-4 && value < 0x1p53))
		append_positional(out, value);
	else
		append_extreme(out, value);
}

bool number_is(const msgpack_object *cell)
{
	return cell->type == MSGPACK_OBJECT_POSITIVE_INTEGER ||
	       cell->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
	       cell->type == MSGPACK_OBJECT_FLOAT64 || cell->type == MSGPACK_OBJECT_FLOAT32;
}

void number_append(struct buffer *out, const msgpack_object *cell)
{
	if (cell->type == MSGPACK_OBJECT_POSITIVE_INTEGER) {
		append_unsigned(out, cell->via.u64);
	} else if (cell->type == MSGPACK_OBJECT_NEGATIVE_INTEGER) {
		text_append_char(out, '-');
		append_unsigned(out, -(uint64_t)cell->via.i64);
	} else {
		append_double(out, cell->via.f64);
	}
}

double number_value(const msgpack_object *number)
{
	if (number->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
		return (double)number->via.u64;
	if (number->type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
		return (double)number->via.i64;
	return number->via.f64;
}
