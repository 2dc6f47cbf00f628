#include "daemon/log.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/systemd.h"
#include "pipeline/base/memory.h"

void log_line(enum log_level level, const char *format, ...)
{
	static const char *const prefixes[] = { "gtraced: error: ", "gtraced: warning: ",
		                                "gtraced: " };
	va_list arguments;
	va_start(arguments, format);
	char *line = xvasprintf(format, arguments);
	va_end(arguments);
	for (unsigned char *at = (unsigned char *)line; *at; at++) {
		/* The second kind is a C1 control in UTF-8. */
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
			at[0] = at[1] = '?';
		else if (iscntrl(*at))
			*at = '?';
	}
	const char *priority = systemd_log_prefix(level);
	fprintf(stderr, "%s%s\n", priority ? priority : prefixes[level], line);
	free(line);
}
