#include "proto/credentials.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/memory.h"

#define MAX_CREDENTIALS 4096

static char *read_file(const char *path, struct error *error)
{
	char text[MAX_CREDENTIALS];
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, sizeof(text), file) : 0;
	/* The path is left out, in case the credentials themselves were given in its place. */
	if (!file || ferror(file))
		error_set(error, -EIO, "cannot read the file of ClickHouse's credentials: %s",
		          strerror(errno));
	if (file)
		fclose(file);
	if (size == sizeof(text))
		error_set(error, -EINVAL,
		          "ClickHouse's credentials must be one line, USER:PASSWORD");
	while (size > 0 && (text[size - 1] == '\n' || text[size - 1] == '\r'))
		size--;
	return error->code == 0 ? xstrndup(text, size) : NULL;
}

char *credentials_read(const char *path, struct error *error)
{
	if (path)
		return read_file(path, error);
	const char *user = getenv("CLICKHOUSE_USER");
	const char *password = getenv("CLICKHOUSE_PASSWORD");
	return user || password ? xasprintf("%s:%s", user ? user : "", password ? password : "")
	                        : NULL;
}
