#include "ctl/unit.h"

#include <math.h>
#include <time.h>

#include "ctl/number.h"
#include "ctl/text.h"
#include "proto/control.h"

#define NS_PER_SECOND 1000000000

enum unit unit_from_wire(const msgpack_object *name)
{
	if (control_string_is(name, "ns"))
		return UNIT_NS;
	if (control_string_is(name, "bytes"))
		return UNIT_BYTES;
	if (control_string_is(name, "pct"))
		return UNIT_PERCENT;
	return control_string_is(name, "unix_ns") ? UNIT_UNIX_NS : UNIT_NONE;
}

/* Three significant digits, in the first of `names` that needs no more before the point. */
static void append_scaled(struct buffer *out, double value, double step, const char *const *names)
{
	size_t scale = 0;
	for (; fabs(value) >= 999.5 && names[scale + 1]; scale++)
		value /= step;
	int decimals = fabs(value) < 9.995 ? 2 : fabs(value) < 99.95 ? 1 : 0;
	if (scale == 0 && value == trunc(value))
		decimals = 0;
	buffer_printf(out, "%.*f %s", decimals, value, names[scale]);
}

void unit_append_bytes(struct buffer *out, double bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL };
	append_scaled(out, bytes, 1024, names);
}

static void append_duration(struct buffer *out, double ns)
{
	static const char *const names[] = { "ns", "us", "ms", "s", NULL };
	const char *sign = ns < 0 ? "-" : "";
	long long seconds = llround(fabs(ns) / NS_PER_SECOND);
	long long minutes = seconds / 60;
	long long hours = minutes / 60;
	if (minutes == 0)
		append_scaled(out, ns, 1000, names);
	else if (hours == 0)
		buffer_printf(out, "%s%lldm %02llds", sign, minutes, seconds % 60);
	else if (hours < 24)
		buffer_printf(out, "%s%lldh %02lldm", sign, hours, minutes % 60);
	else
		buffer_printf(out, "%s%lldd %02lldh", sign, hours / 24, hours % 24);
}

static void append_local_time(struct buffer *out, time_t seconds)
{
	struct tm fields = { 0 };
	char text[64];
	localtime_r(&seconds, &fields);
	buffer_append(out, text, strftime(text, sizeof(text), "%F %T", &fields));
}

void unit_append(struct buffer *out, enum unit unit, const msgpack_object *number)
{
	double value = number_value(number);
	bool in_range = fabs(value) <= 0x1p64; /* false for NaN too */
	if (unit == UNIT_NS && in_range)
		append_duration(out, value);
	else if (unit == UNIT_BYTES && in_range)
		unit_append_bytes(out, value);
	else if (unit == UNIT_UNIX_NS && in_range)
		append_local_time(out, (time_t)floor(value / NS_PER_SECOND));
	else
		number_append(out, number);
}

void unit_append_rounded(struct buffer *out, enum unit unit, const msgpack_object *number)
{
	double value = number_value(number);
	if (unit == UNIT_PERCENT)
		buffer_printf(out, "%.1f%%", value);
	else if (unit != UNIT_NONE || number->type != MSGPACK_OBJECT_FLOAT64)
		unit_append(out, unit, number);
	else if (fabs(value) >= 1000 && fabs(value) < 1e15)
		buffer_printf(out, "%.0f", value);
	else
		buffer_printf(out, "%.4g", value);
}
