#include "ctl/wall_clock.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

/* Steps past the part if it is there. */
static bool take(const char **text, const char *format, struct tm *fields)
{
	struct tm taken = *fields;
	const char *rest = strptime(*text, format, &taken);
	if (!rest)
		return false;
	*text = rest;
	*fields = taken;
	return true;
}

static time_t to_seconds(struct tm fields, bool has_zone)
{
	long offset = fields.tm_gmtoff;
	fields.tm_isdst = -1;
	return has_zone ? timegm(&fields) - offset : mktime(&fields);
}

bool wall_clock_to_unix(const char *text, char unix_time[UNIX_TIME_SIZE])
{
	time_t now = time(NULL);
	struct tm fields = { 0 };
	localtime_r(&now, &fields);
	fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
	bool has_date = take(&text, "%Y-%m-%d", &fields);
	text += has_date && *text == 'T';
	if (!take(&text, " %H:%M", &fields) && !has_date)
		return false;
	bool has_fraction = take(&text, ":%S", &fields) && *text == '.';
	const char *fraction = text;
	text += has_fraction ? 1 + strspn(text + 1, "0123456789") : 0;
	int fraction_size = text - fraction < 10 ? (int)(text - fraction) : 10;
	bool has_zone = take(&text, " %z", &fields);
	if (*text)
		return false;
	fields.tm_mday += !has_date;
	while (!has_date && to_seconds(fields, has_zone) > now)
		fields.tm_mday--;
	snprintf(unix_time, UNIX_TIME_SIZE, "@%lld%.*s", (long long)to_seconds(fields, has_zone),
	         fraction_size, fraction);
	return true;
}
