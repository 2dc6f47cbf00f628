/* The daemon's log, on standard error: a fixed sentence, then key=value fields to search by. */
#pragma once

enum log_level { LEVEL_ERROR, LEVEL_WARNING, LEVEL_INFO };

/* Control characters, which may come from a trace or a client, become question marks. */
void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_error(...) log_line(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_line(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LEVEL_INFO, __VA_ARGS__)
