#include "ctl/statement.h"

#include <ctype.h>
#include <string.h>

/* Returns what follows the closing text, or NULL if it is missing. */
static const char *skip_past(const char *at, const char *closing)
{
	const char *found = strstr(at, closing);
	return found ? found + strlen(closing) : NULL;
}

enum statement_state statement_scan(const char *sql)
{
	enum statement_state state = STATEMENT_BLANK;
	const char *at = sql;
	while (at && *at) {
		if (isspace((unsigned char)*at)) {
			at++;
		} else if (strncmp(at, "--", 2) == 0) {
			at = strchrnul(at, '\n');
		} else if (strncmp(at, "/*", 2) == 0) {
			at = skip_past(at + 2, "*/");
		} else if (strchr("'\"`[", *at)) {
			/* A doubled quote scans as two strings side by side, to the same effect. */
			state = STATEMENT_UNFINISHED;
			at = skip_past(at + 1, *at == '[' ? "]" : (char[]){ *at, '\0' });
		} else {
			state = *at++ == ';' ? STATEMENT_COMPLETE : STATEMENT_UNFINISHED;
		}
	}
	return at ? state : STATEMENT_UNFINISHED;
}
