#include "pipeline/base/glob.h"

#include <fnmatch.h>
#include <stdlib.h>

bool glob_matches_bytes(const char *glob, struct bytes text)
{
	char *string = xstrndup((const char *)text.at, bytes_size(text));
	bool matches = bytes_equal(text, glob) || fnmatch(glob, string, 0) == 0;
	free(string);
	return matches;
}

bool globs_match(const char *globs, const char *text)
{
	char *copy = xstrndup(globs, strlen(globs));
	bool matches = false;
	for (char *rest = copy; rest && !matches;)
		matches = fnmatch(strsep(&rest, ","), text, 0) == 0;
	free(copy);
	return matches;
}
