#include "pipeline/base/quantity.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/base/time.h"

#define NS_PER_DAY (86400 * NS_PER_SECOND)

struct unit {
	const char *suffix;
	int64_t worth;
};

static bool parse(const char *text, const struct unit *units,
                  int (*compare)(const char *, const char *), int64_t most, int64_t *value)
{
	char *suffix;
	long double number = strtold(text, &suffix);
	if (suffix == text || strpbrk(text, "xX"))
		return false;
	suffix += strspn(suffix, " ");
	while (units->suffix && compare(suffix, units->suffix) != 0)
		units++;
	number *= units->worth;
	if (!units->suffix || !(number >= 0 && number <= most))
		return false;
	*value = llroundl(number);
	return true;
}

bool parse_span(const char *text, int64_t *ns)
{
	static const struct unit units[] = { { "ns", 1 },
		                             { "us", 1000 },
		                             { "µs", 1000 },
		                             { "ms", NS_PER_MS },
		                             { "s", NS_PER_SECOND },
		                             { "m", 60 * NS_PER_SECOND },
		                             { "min", 60 * NS_PER_SECOND },
		                             { "h", 3600 * NS_PER_SECOND },
		                             { "d", NS_PER_DAY },
		                             { 0 } };
	return parse(text, units, strcmp, 1000 * NS_PER_DAY, ns);
}

int64_t parse_duration(const char *text)
{
	int64_t ns;
	return parse_span(text, &ns) && ns >= NS_PER_MS ? ns : 0;
}

bool parse_size(const char *text, int64_t *bytes)
{
	static const struct unit units[] = { { "", 1 },
		                             { "B", 1 },
		                             { "K", 1L << 10 },
		                             { "KiB", 1L << 10 },
		                             { "KB", 1000 },
		                             { "M", 1L << 20 },
		                             { "MiB", 1L << 20 },
		                             { "MB", 1000000 },
		                             { "G", 1L << 30 },
		                             { "GiB", 1L << 30 },
		                             { "GB", 1000000000 },
		                             { "T", 1L << 40 },
		                             { "TiB", 1L << 40 },
		                             { "TB", 1000000000000 },
		                             { 0 } };
	return parse(text, units, strcasecmp, INT64_C(1) << 60, bytes);
}

bool string_ends_with(const char *string, const char *suffix)
{
	size_t size = strlen(string);
	return size >= strlen(suffix) && strcmp(string + size - strlen(suffix), suffix) == 0;
}

const char *unit_of_column(const char *name)
{
	if (string_ends_with(name, "_bytes") || string_ends_with(name, "bytes_per_s"))
		return "bytes";
	return string_ends_with(name, "_ns") ? "ns" : string_ends_with(name, "_pct") ? "pct" : NULL;
}
