#include "ctl/shell.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/editor.h"
#include "ctl/failure.h"
#include "ctl/help.h"
#include "ctl/output.h"
#include "ctl/statement.h"
#include "ctl/text.h"

#define PROMPT "gtrace> "
#define CONTINUATION_PROMPT "   ...> "

struct shell {
	struct connection connection; /* one throughout, since created tables live in it */
	struct editor editor;
	struct schema schema; /* loaded when needed, dropped when it may have changed */
	const struct format *format;
	char *session;       /* NULL for the daemon's default */
	const char *timeout; /* of each query, or NULL */
	struct buffer typed; /* the lines of the unfinished statement */
	bool quit;
};

struct dot_command {
	const char *name;
	const char *argument; /* in brackets if it is optional */
	const char *help;
	int (*run)(struct shell *shell, const char *argument, struct error *error);
};

static int load_schema(struct shell *shell, struct error *error)
{
	return schema_load(&shell->schema, &shell->connection, shell->session, error);
}

static void print_name(const char *name)
{
	text_append_visible(output_buffer(), name, strlen(name));
	text_append_char(output_buffer(), '\n');
}

static int dot_tables(struct shell *shell, const char *argument, struct error *error)
{
	(void)argument;
	int r = load_schema(shell, error);
	const struct schema_entry *entries = shell->schema.entries;
	for (size_t i = 0; i < shell->schema.n_entries; i++)
		if (i == 0 || strcmp(entries[i].table, entries[i - 1].table) != 0)
			print_name(entries[i].table);
	return r;
}

static int dot_schema(struct shell *shell, const char *table, struct error *error)
{
	int r = load_schema(shell, error);
	bool found = false;
	for (size_t i = 0; i < shell->schema.n_entries; i++) {
		if (strcasecmp(shell->schema.entries[i].table, table) == 0) {
			print_name(shell->schema.entries[i].column);
			found = true;
		}
	}
	if (r < 0 || found)
		return r;
	return error_set(error, FAILURE_OTHER, "No table is named '%s'. See .tables", table);
}

static int dot_format(struct shell *shell, const char *name, struct error *error)
{
	return format_find(name, &shell->format, error);
}

/* Loading the schema shows at once whether the session exists. */
static int dot_session(struct shell *shell, const char *name, struct error *error)
{
	schema_done(&shell->schema);
	int r = *name ? schema_load(&shell->schema, &shell->connection, name, error) : 0;
	if (r < 0)
		return r;
	free(shell->session);
	shell->session = *name ? xasprintf("%s", name) : NULL;
	return 0;
}

static int dot_quit(struct shell *shell, const char *argument, struct error *error)
{
	(void)argument;
	(void)error;
	shell->quit = true;
	return 0;
}

static int dot_help(struct shell *shell, const char *argument, struct error *error);

static const struct dot_command dot_commands[] = {
	{ ".tables", "", "List the tables", dot_tables },
	{ ".schema", "TABLE", "List a table's columns", dot_schema },
	{ ".format", "FORMAT", "Print as " FORMAT_NAMES, dot_format },
	{ ".session", "[NAME]", "Query another session, or the default one", dot_session },
	{ ".help", "", "Show this list", dot_help },
	{ ".quit", "", "Leave, as Ctrl-D does", dot_quit },
};

static int dot_help(struct shell *shell, const char *argument, struct error *error)
{
	(void)shell;
	(void)argument;
	(void)error;
	text_append(output_buffer(), "End SQL with ';'. Tab completes a name. Ctrl-C cancels.\n\n");
	for (size_t i = 0; i < ARRAY_SIZE(dot_commands); i++)
		help_print_entry(dot_commands[i].name, dot_commands[i].argument,
		                 dot_commands[i].help);
	return 0;
}

static int run_dot_command(struct shell *shell, char *line, struct error *error)
{
	/* People end these with a semicolon too, out of habit. */
	for (size_t end = strlen(line); strchr("; \t", line[end - 1]); end--)
		line[end - 1] = '\0';
	const char *name = strsep(&line, " \t");
	const char *argument = line ? line + strspn(line, " \t") : "";

	for (size_t i = 0; i < ARRAY_SIZE(dot_commands); i++) {
		const struct dot_command *command = &dot_commands[i];
		if (strcmp(command->name, name) != 0)
			continue;
		bool missing = !*argument && isupper((unsigned char)*command->argument);
		if (missing || (*argument && !*command->argument))
			return error_set(error, FAILURE_USAGE, "Usage: %s %s", name,
			                 command->argument);
		return command->run(shell, argument, error);
	}
	return error_set(error, FAILURE_USAGE, "Unknown command '%s'. See .help", name);
}

static int run_query(struct shell *shell, const char *query, struct error *error)
{
	struct request request = { .method = "sql", .format = shell->format };
	params_add_string(&request.params, "query", query);
	params_add_string(&request.params, "session", shell->session);
	params_add_string(&request.params, "timeout", shell->timeout);
	schema_done(&shell->schema);
	return request_run(&request, &shell->connection, error);
}

static int take_line(struct shell *shell, const char *line, struct error *error)
{
	buffer_printf(&shell->typed, "%s", line);
	char *text = (char *)shell->typed.data;
	text += strspn(text, " \t\n");
	bool is_dot_command = *text == '.';
	enum statement_state state = is_dot_command ? STATEMENT_COMPLETE : statement_scan(text);
	if (state == STATEMENT_UNFINISHED)
		return 0;
	shell->typed.size = 0;
	if (state == STATEMENT_BLANK)
		return 0;

	char *last = text + strlen(text) - 1;
	if (*last == '\n')
		*last = '\0';
	editor_remember(&shell->editor, text);
	return is_dot_command ? run_dot_command(shell, text, error) : run_query(shell, text, error);
}

static void offer_cb(struct completion *completion, void *context)
{
	struct shell *shell = context;
	if (*completion->word == '.') {
		for (size_t i = 0; i < ARRAY_SIZE(dot_commands); i++)
			completion_offer(completion, dot_commands[i].name);
		return;
	}
	/* Without a schema, keywords still complete, and the next statement reports the cause. */
	load_schema(shell, &(struct error){ 0 });
	if (strncmp(completion->line, ".schema ", strlen(".schema ")) == 0)
		completion_offer_tables(completion, &shell->schema);
	else if (*completion->line != '.')
		completion_offer_sql(completion, &shell->schema);
}

static int read_and_run(struct shell *shell, struct error *error)
{
	const char *line;
	switch (editor_read(&shell->editor, shell->typed.size ? CONTINUATION_PROMPT : PROMPT,
	                    &line)) {
	case EDITOR_LINE:
		return take_line(shell, line, error);
	case EDITOR_INTERRUPTED:
		shell->typed.size = 0;
		break;
	case EDITOR_END:
		shell->quit = true;
		break;
	}
	return 0;
}

static int converse(struct shell *shell, struct error *error)
{
	fputs("gtracectl " GTRACE_VERSION ". End SQL with ';'. Type .help for more.\n", stderr);
	while (!shell->quit) {
		int r = read_and_run(shell, error);
		if (r == FAILURE_DISCONNECTED)
			return r;
		if (r < 0)
			output_error(error->message);
		error->code = 0;
		output_flush();
	}
	return 0;
}

int shell_run(const struct arguments *arguments, struct error *error)
{
	struct shell shell = {
		.editor = { .offer_cb = offer_cb, .context = &shell },
		.format = arguments->format,
		.timeout = option_value(arguments, &option_timeout),
	};
	int r = connection_open(&shell.connection, option_value(arguments, &option_socket), error);
	if (r < 0)
		return r;
	if (option_value(arguments, &option_session))
		r = dot_session(&shell, option_value(arguments, &option_session), error);
	if (r == 0)
		r = editor_open(&shell.editor, error);
	if (r == 0)
		r = converse(&shell, error);

	editor_close(&shell.editor);
	schema_done(&shell.schema);
	buffer_done(&shell.typed);
	free(shell.session);
	connection_close(&shell.connection);
	return r;
}
