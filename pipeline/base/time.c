#include "pipeline/base/time.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/memory.h"

#define LONGEST_DURATION (1000 * 86400.0 * NS_PER_SECOND)

int64_t parse_duration(const char *text)
{
	static const struct {
		const char *suffix;
		int64_t ns;
	} units[] = { { "ms", NS_PER_MS },
		      { "s", NS_PER_SECOND },
		      { "m", 60 * NS_PER_SECOND },
		      { "h", 3600 * NS_PER_SECOND },
		      { "d", 86400 * NS_PER_SECOND } };
	char *suffix;
	double number = strtod(text, &suffix);
	suffix += strspn(suffix, " ");
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		double ns = number * (double)units[i].ns;
		if (strcmp(suffix, units[i].suffix) == 0 && ns >= NS_PER_MS &&
		    ns <= LONGEST_DURATION)
			return (int64_t)ns;
	}
	return 0;
}
