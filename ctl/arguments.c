#include "ctl/arguments.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/failure.h"

#define GETOPT_OPERAND 1
#define GETOPT_FIRST_LONG 256

struct getopt_tables {
	struct option long_options[N_OPTIONS + 1];
	char letters[2 * N_OPTIONS + 3];
};

static int getopt_code(enum option_id id)
{
	return option_specs[id].letter ? option_specs[id].letter : GETOPT_FIRST_LONG + (int)id;
}

static struct getopt_tables build_getopt_tables(void)
{
	/* '-' yields operands in order, even under POSIXLY_CORRECT; ':' leaves the messages to us.
	 */
	struct getopt_tables tables = { .letters = "-:" };
	size_t n_letters = strlen(tables.letters);
	for (enum option_id id = 0; id < N_OPTIONS; id++) {
		const struct option_spec *spec = &option_specs[id];
		tables.long_options[id] = (struct option){
			.name = spec->name,
			.has_arg = spec->value ? required_argument : no_argument,
			.val = getopt_code(id),
		};
		if (spec->letter)
			tables.letters[n_letters++] = spec->letter;
		if (spec->letter && spec->value)
			tables.letters[n_letters++] = ':';
	}
	return tables;
}

/* An option's name is not empty and holds no white space, while a query that opens with a comment
 * has a line end at least. */
static bool opens_with_sql_comment(const char *word)
{
	if (strncmp(word, "--", 2) != 0)
		return false;
	size_t first_space = strcspn(word, " \t\r\n");
	return word[first_space] && (first_space < strcspn(word, "=") || word[2] == '=');
}

static int take_operand(struct arguments *arguments, const char *word, struct error *error)
{
	if (arguments->command)
		*ARRAY_PUSH(arguments->operands, arguments->n_operands) = word;
	else
		arguments->command = command_find(word, error);
	return error->code;
}

static int take_pair(struct arguments *arguments, enum option_id id, const char *text,
                     struct error *error)
{
	const char *name = option_specs[id].name;
	const char *equals = strchr(text, '=');
	if (!equals || equals == text)
		return error_set(error, FAILURE_USAGE, "--%s takes KEY=VALUE, not '%s'", name,
		                 text);
	char *key = xstrndup(text, (size_t)(equals - text));
	*ARRAY_PUSH(arguments->pairs, arguments->n_pairs) = (struct pair){ id, key, equals + 1 };
	for (size_t i = 0; i + 1 < arguments->n_pairs; i++)
		if (arguments->pairs[i].option == id && strcmp(arguments->pairs[i].key, key) == 0)
			return error_set(error, FAILURE_USAGE, "--%s gives '%s' twice", name, key);
	return 0;
}

static int take_option(struct arguments *arguments, int code, const char *word, struct error *error)
{
	if (code == ':')
		return error_set(error, FAILURE_USAGE, "%s needs a value", word);
	for (enum option_id id = 0; id < N_OPTIONS; id++) {
		const struct option_spec *spec = &option_specs[id];
		if (code != getopt_code(id))
			continue;
		/* An unset shell variable must not fall back to the default session or socket. */
		if (spec->value && !*optarg)
			return error_set(error, FAILURE_USAGE, "--%s needs a value", spec->name);
		arguments->values[id] = spec->value ? optarg : "";
		return spec->is_map ? take_pair(arguments, id, optarg, error) : 0;
	}
	return error_set(error, FAILURE_USAGE, "Unknown option '%s'. See 'gtracectl help%s%s'",
	                 word, arguments->command ? " " : "",
	                 arguments->command ? arguments->command->name : "");
}

static int take_words(struct arguments *arguments, int argc, char **argv, struct error *error)
{
	struct getopt_tables tables = build_getopt_tables();
	int r = 0;
	while (r == 0 && optind < argc) {
		const char *word = argv[optind];
		if (arguments->command && opens_with_sql_comment(word)) {
			r = take_operand(arguments, argv[optind++], error);
			continue;
		}
		int code = getopt_long(argc, argv, tables.letters, tables.long_options, NULL);
		if (code == -1)
			break;
		r = code == GETOPT_OPERAND ? take_operand(arguments, optarg, error)
		                           : take_option(arguments, code, word, error);
	}
	while (r == 0 && optind < argc)
		r = take_operand(arguments, argv[optind++], error);
	return r;
}

static int check_against_command(const struct arguments *arguments, struct error *error)
{
	const struct command *command = arguments->command;
	if (!command)
		return error_set(error, FAILURE_USAGE, "No command given. See 'gtracectl help'");
	for (enum option_id id = 0; id < N_OPTIONS; id++)
		if (arguments->values[id] && !((command->options | COMMON_OPTIONS) >> id & 1))
			return error_set(error, FAILURE_USAGE,
			                 "'%s' does not take --%s. See 'gtracectl help %s'",
			                 command->name, option_specs[id].name, command->name);
	if (arguments->n_operands < command->min_operands)
		return error_set(error, FAILURE_USAGE, "Missing argument. Usage: gtracectl %s %s",
		                 command->name, command->synopsis);
	if (arguments->n_operands > command->max_operands)
		return error_set(error, FAILURE_USAGE,
		                 "Unexpected argument '%s'. Usage: gtracectl %s %s",
		                 arguments->operands[command->max_operands], command->name,
		                 command->synopsis);
	return 0;
}

int arguments_parse(struct arguments *arguments, int argc, char **argv, struct error *error)
{
	*arguments = (struct arguments){ .format = &format_table };
	int r = take_words(arguments, argc, argv, error);
	if (r < 0 || arguments->values[OPTION_HELP] || arguments->values[OPTION_VERSION])
		return r;
	r = check_against_command(arguments, error);
	if (r < 0 || !arguments->values[OPTION_FORMAT])
		return r;
	return format_find(arguments->values[OPTION_FORMAT], &arguments->format, error);
}

void arguments_done(struct arguments *arguments)
{
	for (size_t i = 0; i < arguments->n_pairs; i++)
		free(arguments->pairs[i].key);
	free(arguments->pairs);
	free(arguments->operands);
}

static void add_map(const struct arguments *arguments, enum option_id id, struct params *params)
{
	struct params map = { 0 };
	for (size_t i = 0; i < arguments->n_pairs; i++)
		if (arguments->pairs[i].option == id)
			params_add_string(&map, arguments->pairs[i].key, arguments->pairs[i].value);
	params_add_map(params, option_specs[id].param, &map);
	params_done(&map);
}

void arguments_add_params(const struct arguments *arguments, struct params *params)
{
	for (enum option_id id = 0; id < N_OPTIONS; id++) {
		const struct option_spec *spec = &option_specs[id];
		if (!spec->param || !arguments->values[id])
			continue;
		if (spec->is_map)
			add_map(arguments, id, params);
		else if (!spec->value)
			params_add_flag(params, spec->param);
		else
			params_add_string(params, spec->param, arguments->values[id]);
	}
}
