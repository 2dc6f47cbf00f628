/* The one error convention: return a negative errno, and say why in a struct error. */
#pragma once

struct error {
	int code; /* a negative errno, or 0 while nothing has failed */
	char message[1024];
};

/* Keeps the first failure, which is the cause, and returns its code. */
int error_set(struct error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
