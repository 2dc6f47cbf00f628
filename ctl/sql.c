/* `sql`: takes the query from wherever it is given, or opens the shell. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "ctl/arguments.h"
#include "ctl/failure.h"
#include "ctl/shell.h"
#include "ctl/text.h"
#include "proto/control.h"

static const struct option_spec option_file = { "file", "FILE", "Read the query from FILE",
	                                        .letter = 'f' };

#define READ_SIZE (64 * KIB)
#define UTF8_BOM "\xef\xbb\xbf"

/* Stops once the query is too large to send, as the input may have no end. */
static int read_descriptor(struct buffer *query, int fd, const char *source, struct error *error)
{
	while (query->size <= CONTROL_MAX_REQUEST) {
		ssize_t size = read(fd, buffer_reserve(query, READ_SIZE), READ_SIZE);
		if (size < 0)
			return error_set(error, FAILURE_OTHER, "Cannot read %s: %s", source,
			                 strerror(errno));
		if (size == 0)
			break;
		query->size += (size_t)size;
	}
	return 0;
}

static bool starts_with(const struct buffer *query, const char *prefix)
{
	return query->size >= strlen(prefix) && memcmp(query->data, prefix, strlen(prefix)) == 0;
}

static int check_text(const struct buffer *query, const char *source, struct error *error)
{
	if (starts_with(query, "\xff\xfe") || starts_with(query, "\xfe\xff"))
		return error_set(error, FAILURE_OTHER,
		                 "The query in %s is UTF-16. Save it as UTF-8, or pipe it through "
		                 "'iconv -f UTF-16 -t UTF-8'",
		                 source);
	if (query->size > 0 && memchr(query->data, '\0', query->size))
		return error_set(error, FAILURE_OTHER,
		                 "The query in %s holds a NUL byte, so it is binary or UTF-16. SQL "
		                 "must be UTF-8 text",
		                 source);
	if (query->size > CONTROL_MAX_REQUEST)
		return error_set(error, FAILURE_OTHER,
		                 "The query in %s is larger than the daemon's limit of %zu MiB",
		                 source, CONTROL_MAX_REQUEST / MIB);
	return 0;
}

static int read_file(struct buffer *query, const char *path, struct error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	const char *source = is_stdin ? "standard input" : path;
	int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_set(error, FAILURE_OTHER, "Cannot open %s: %s", path, strerror(errno));
	int r = read_descriptor(query, fd, source, error);
	if (!is_stdin)
		close(fd);
	return r < 0 ? r : check_text(query, source, error);
}

/* Drops what a Windows editor adds, so that a script means the same wherever it was saved. */
static const char *normalize(struct buffer *query)
{
	size_t from = starts_with(query, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
	text_append_char(query, '\0');
	char *text = (char *)query->data;
	for (size_t to = 0; from < query->size; from++)
		if (text[from] != '\r' || text[from + 1] != '\n')
			text[to++] = text[from];
	return text;
}

static int send_query(const struct arguments *arguments, const char *query, struct error *error)
{
	if (!query[strspn(query, " \t\r\n")])
		return error_set(error, FAILURE_USAGE,
		                 "The query is empty. Give it as an argument, with -f FILE or on "
		                 "standard input");
	struct request request = { 0 };
	params_add_string(&request.params, "query", query);
	return command_call(arguments, &request, error);
}

static int run_sql(const struct arguments *arguments, struct error *error)
{
	const char *path = option_value(arguments, &option_file);
	if (path && arguments->n_operands > 0)
		return error_set(error, FAILURE_USAGE, "Give a query or -f FILE, not both");
	if (!path && arguments->n_operands == 0 && isatty(STDIN_FILENO))
		return shell_run(arguments, error);

	struct buffer query = { 0 };
	int r = 0;
	if (arguments->n_operands > 0 && strcmp(arguments->operands[0], "-") != 0)
		text_append(&query, arguments->operands[0]);
	else
		r = read_file(&query, path ? path : "-", error);
	if (r == 0)
		r = send_query(arguments, normalize(&query), error);
	buffer_done(&query);
	return r;
}

const struct command sql_command = {
	.name = "sql",
	.synopsis = "[QUERY | -f FILE]",
	.summary = "Run SQL over a session, or open a shell",
	.details = "Runs each statement and prints its table. With no query it reads\n"
		   "standard input, or on a terminal opens a shell.",
	.examples = "gtracectl sql 'SELECT cpu, count(*) FROM sched GROUP BY cpu'\n"
		    "gtracectl sql -f slow_frames.sql --format csv",
	.options = OPTIONS(&option_file, &option_timeout),
	.max_operands = 1,
	.run = run_sql,
};
