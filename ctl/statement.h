/* Tells the shell whether the SQL typed so far can be sent. */
#pragma once

enum statement_state {
	STATEMENT_BLANK, /* only white space and finished comments */
	STATEMENT_UNFINISHED,
	STATEMENT_COMPLETE, /* ends with a semicolon outside quotes and comments */
};

enum statement_state statement_scan(const char *sql);
