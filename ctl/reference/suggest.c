#include "ctl/reference/suggest.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/output.h"
#include "ctl/reference/choices.h"
#include "ctl/text.h"

/* A daemon that does not answer must not hang the user's shell. */
#define PATIENCE_S 2

/* What the words before the cursor say. */
struct line {
	const struct command *command;
	const struct option_spec *awaits_value;
	const char *socket, *session;
	size_t n_operands;
	bool has_dashes;
	const char *word; /* at the cursor */
};

static void offer(const char *candidate, const char *description)
{
	buffer_printf(output_buffer(), "%s%s%s\n", candidate, *description ? "\t" : "",
	              description);
}

static const struct option_spec *find_in(const struct option_spec *const *options, const char *word)
{
	for (; options && *options; options++)
		if (word[1] == '-' ? strlen((*options)->name) == strcspn(word + 2, "=") &&
		                             strncmp(word + 2, (*options)->name,
		                                     strlen((*options)->name)) == 0
		                   : word[1] == (*options)->letter)
			return *options;
	return NULL;
}

/* Before the command, it may be any command's. */
static const struct option_spec *find_option(const struct line *line, const char *word)
{
	const struct option_spec *spec = find_in(common_options, word);
	for (const struct command *const *command = commands; *command && !spec; command++)
		if (!line->command || line->command == *command)
			spec = find_in((*command)->options, word);
	return spec;
}

static void take_value(struct line *line, const char *value)
{
	if (line->awaits_value == &option_socket)
		line->socket = value;
	else if (line->awaits_value == &option_session)
		line->session = value;
	line->awaits_value = NULL;
}

static void take_word(struct line *line, const char *word)
{
	if (line->awaits_value) {
		take_value(line, word);
	} else if (!line->has_dashes && strcmp(word, "--") == 0) {
		line->has_dashes = true;
	} else if (!line->has_dashes && word[0] == '-' && word[1]) {
		const struct option_spec *spec = find_option(line, word);
		const char *rest = word[1] == '-' ? strchrnul(word, '=') : word + 2;
		line->awaits_value = spec && spec->value ? spec : NULL;
		if (*rest)
			take_value(line, rest + 1);
	} else if (line->command) {
		line->n_operands++;
	} else {
		line->command = command_find(word, &(struct error){ 0 });
	}
}

/* Shells drop the repeats. */
static void offer_first_cell(struct table *table, const msgpack_object *cells)
{
	if (cells->type != MSGPACK_OBJECT_STR)
		return;
	text_append_visible(table->out, cells->via.str.ptr, cells->via.str.size);
	text_append_char(table->out, '\n');
}

static void offer_from_daemon(const struct line *line, const char *method)
{
	static const struct format first_cells = { .row = offer_first_cell };
	struct connection connection;
	struct error ignored = { 0 };
	alarm(PATIENCE_S);
	connection_never_wait();
	if (connection_open(&connection, line->socket, &ignored) < 0)
		return;
	struct request request = { .method = method, .format = &first_cells };
	params_add_string(&request.params, "session", line->session);
	request_run(&request, &connection, &ignored);
	connection_close(&connection);
}

static void offer_commands(void)
{
	for (const struct command *const *command = commands; *command; command++)
		offer((*command)->name, (*command)->summary);
}

static void offer_options(const struct option_spec *const *options)
{
	for (; options && *options; options++)
		buffer_printf(output_buffer(), "--%s\t%s\n", (*options)->name, (*options)->help);
}

/* Goes by what help calls the value. Returns false if that says nothing. */
static bool offer_by_placeholder(const struct line *line, const char *placeholder)
{
	if (strstr(placeholder, "FILE") || strstr(placeholder, "PATH") ||
	    strstr(placeholder, "DIR"))
		offer("\t", "");
	else if (strstr(placeholder, "SESSION"))
		offer_from_daemon(line, "sessions");
	else if (strstr(placeholder, "TABLE"))
		offer_from_daemon(line, "schema");
	else if (strstr(placeholder, "COMMAND"))
		offer_commands();
	else if (strstr(placeholder, "TARGET"))
		text_append(output_buffer(), "adb:\nunix:\ntcp:\n");
	else
		return false;
	return true;
}

static void offer_values(const struct line *line, const struct option_spec *spec)
{
	if (offer_by_placeholder(line, spec == &option_session ? "SESSION" : spec->value))
		return;
	const char *comma = strrchr(line->word, ',');
	bool is_list = spec->kind == OPTION_LIST || strchr(spec->value, ',');
	int listed = is_list && comma ? (int)(comma + 1 - line->word) : 0;
	size_t count;
	char **choices = choices_in(spec->help, &count);
	for (size_t i = 0; i < count; i++) {
		buffer_printf(output_buffer(), "%.*s%s\n", listed, line->word, choices[i]);
		free(choices[i]);
	}
	free(choices);
}

/* The synopsis' word for the operand at the cursor, or its last if that repeats. To free. */
static char *operand_placeholder(const struct line *line)
{
	const char *at = line->command->synopsis;
	for (size_t i = 0; i < line->n_operands && strchr(at, ' '); i++)
		at = strchr(at, ' ') + 1;
	return xstrndup(at, strcspn(at, " "));
}

static void offer_operands(const struct line *line)
{
	char *placeholder = operand_placeholder(line);
	if (line->command == &mark_command)
		text_append(output_buffer(), line->n_operands == 0 ? "begin\nend\n" : "");
	else if (strstr(placeholder, "NAME") ||
	         (line->command == &compare_command && line->n_operands < 2))
		offer_from_daemon(line, "sessions");
	else
		offer_by_placeholder(line, placeholder);
	free(placeholder);
}

void suggest(char *const *words, size_t count)
{
	struct line line = { .word = words[count - 1] };
	for (size_t i = 0; i + 1 < count; i++)
		take_word(&line, words[i]);
	bool takes_operand = line.command && line.n_operands < line.command->max_operands;
	if (line.awaits_value) {
		offer_values(&line, line.awaits_value);
	} else if (!line.has_dashes && (line.word[0] == '-' || (line.command && !takes_operand))) {
		offer_options(line.command ? line.command->options : NULL);
		offer_options(common_options);
	} else if (!line.command) {
		offer_commands();
	} else if (takes_operand) {
		offer_operands(&line);
	}
}
