/* What an option is, and those that several commands take. A command's own stand beside it. */
#pragma once

#include <stdbool.h>

enum option_kind {
	OPTION_PLAIN,
	OPTION_MAP,  /* given as KEY=VALUE, any number of times */
	OPTION_LIST, /* may be repeated, which is like joining the values with commas */
	OPTION_TIME, /* a wall-clock time is sent as a Unix time, as the time zone is the user's */
};

/* Commands may give one name different meanings, but must agree on whether it takes a value. */
struct option_spec {
	const char *name;
	const char *value; /* what help calls its value; NULL for a flag, sent as true */
	const char *help;
	const char *param; /* the key that it is sent under; NULL if it is the client's own */
	char letter;
	enum option_kind kind;
};

#define OPTIONS(...) ((const struct option_spec *const[]){ __VA_ARGS__, NULL })

/* Every command takes these. */
extern const struct option_spec option_session, option_format, option_socket, option_help,
	option_version;
extern const struct option_spec *const *const common_options;

/* For making a session. */
extern const struct option_spec option_name, option_label, option_keep_raw;

extern const struct option_spec option_output;

extern const struct option_spec option_since, option_until, option_last, option_mark, option_skip,
	option_timeout;
#define WINDOW_OPTIONS &option_since, &option_until, &option_last, &option_mark, &option_skip
