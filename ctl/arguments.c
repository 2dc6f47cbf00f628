#include "ctl/arguments.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/failure.h"
#include "ctl/wall_clock.h"

#define GETOPT_OPERAND 1
#define GETOPT_FIRST_LONG 256

/* Options may come before the command, so getopt knows those of every command, by name. */
struct getopt_tables {
	const struct option_spec **specs;
	struct option *long_options;
	size_t count;
	struct buffer letters;
};

static const struct option_spec *find_option(const struct option_spec *const *options,
                                             const char *name)
{
	for (; options && *options; options++)
		if (strcmp((*options)->name, name) == 0)
			return *options;
	return NULL;
}

static void add_to_getopt(struct getopt_tables *tables, const struct option_spec *const *options)
{
	for (; options && *options; options++) {
		const struct option_spec *spec = *options;
		size_t index = 0;
		while (index < tables->count && strcmp(tables->specs[index]->name, spec->name) != 0)
			index++;
		if (index < tables->count)
			continue;
		*ARRAY_PUSH(tables->specs, index) = spec;
		*ARRAY_PUSH(tables->long_options, tables->count) = (struct option){
			.name = spec->name,
			.has_arg = spec->value ? required_argument : no_argument,
			.val = spec->letter ? spec->letter : GETOPT_FIRST_LONG + (int)index,
		};
		if (spec->letter)
			buffer_printf(&tables->letters, "%c%s", spec->letter,
			              spec->value ? ":" : "");
	}
}

static struct getopt_tables build_getopt_tables(void)
{
	struct getopt_tables tables = { 0 };
	/* '-' yields operands in order, even under POSIXLY_CORRECT; ':' leaves the messages to us.
	 */
	buffer_printf(&tables.letters, "-:");
	add_to_getopt(&tables, common_options);
	for (const struct command *const *command = commands; *command; command++)
		add_to_getopt(&tables, (*command)->options);
	size_t with_terminator = tables.count;
	ARRAY_PUSH(tables.long_options, with_terminator);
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

static int take_option(struct arguments *arguments, const struct getopt_tables *tables, int code,
                       const char *word, struct error *error)
{
	if (code == ':')
		return error_set(error, FAILURE_USAGE, "%s needs a value", word);
	for (size_t i = 0; i < tables->count; i++) {
		const struct option_spec *spec = tables->specs[i];
		if (code != tables->long_options[i].val)
			continue;
		/* An unset shell variable must not fall back to the default session or socket. */
		if (spec->value && !*optarg)
			return error_set(error, FAILURE_USAGE, "--%s needs a value", spec->name);
		*ARRAY_PUSH(arguments->options, arguments->n_options) =
			(struct given_option){ spec, spec->value ? optarg : "" };
		return 0;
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
		int code = getopt_long(argc, argv, (const char *)tables.letters.data,
		                       tables.long_options, NULL);
		if (code == -1) {
			arguments->n_operands_before_dashes = arguments->n_operands;
			break;
		}
		r = code == GETOPT_OPERAND ? take_operand(arguments, optarg, error)
		                           : take_option(arguments, &tables, code, word, error);
	}
	while (r == 0 && optind < argc)
		r = take_operand(arguments, argv[optind++], error);
	free(tables.specs);
	free(tables.long_options);
	buffer_done(&tables.letters);
	return r;
}

static size_t key_size(const char *pair)
{
	return strcspn(pair, "=");
}

static int check_pair(const struct arguments *arguments, const struct given_option *given,
                      struct error *error)
{
	size_t size = key_size(given->value);
	if (size == 0 || !given->value[size])
		return error_set(error, FAILURE_USAGE, "--%s takes KEY=VALUE, not '%s'",
		                 given->spec->name, given->value);
	for (const struct given_option *earlier = arguments->options; earlier < given; earlier++)
		if (earlier->spec == given->spec &&
		    strncmp(earlier->value, given->value, size + 1) == 0)
			return error_set(error, FAILURE_USAGE, "--%s gives '%.*s' twice",
			                 given->spec->name, (int)size, given->value);
	return 0;
}

/* Gives each option the meaning that its name has for the command. */
static int check_against_command(struct arguments *arguments, struct error *error)
{
	const struct command *command = arguments->command;
	if (!command)
		return error_set(error, FAILURE_USAGE, "No command given. See 'gtracectl help'");
	for (struct given_option *given = arguments->options;
	     given < arguments->options + arguments->n_options; given++) {
		const char *name = given->spec->name;
		const struct option_spec *own = find_option(command->options, name);
		if (!own && !find_option(common_options, name))
			return error_set(error, FAILURE_USAGE,
			                 "'%s' does not take --%s. See 'gtracectl help %s'",
			                 command->name, name, command->name);
		given->spec = own ? own : given->spec;
		if (given->spec->kind == OPTION_MAP && check_pair(arguments, given, error) < 0)
			return error->code;
	}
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
	*arguments =
		(struct arguments){ .format = &format_table, .n_operands_before_dashes = SIZE_MAX };
	int r = take_words(arguments, argc, argv, error);
	if (r < 0 || option_value(arguments, &option_help) ||
	    option_value(arguments, &option_version))
		return r;
	r = check_against_command(arguments, error);
	if (r < 0 || !option_value(arguments, &option_format))
		return r;
	return format_find(option_value(arguments, &option_format), &arguments->format, error);
}

void arguments_done(struct arguments *arguments)
{
	free(arguments->options);
	free(arguments->operands);
}

const char *option_value(const struct arguments *arguments, const struct option_spec *spec)
{
	for (size_t i = arguments->n_options; i-- > 0;)
		if (arguments->options[i].spec == spec)
			return arguments->options[i].value;
	return NULL;
}

static void add_map(const struct arguments *arguments, const struct option_spec *spec,
                    struct params *params)
{
	struct params map = { 0 };
	for (size_t i = 0; i < arguments->n_options; i++) {
		const char *pair = arguments->options[i].value;
		if (arguments->options[i].spec != spec)
			continue;
		char *key = xstrndup(pair, key_size(pair));
		params_add_string(&map, key, pair + key_size(pair) + 1);
		free(key);
	}
	params_add_map(params, spec->param, &map);
	params_done(&map);
}

static void add_list(const struct arguments *arguments, const struct option_spec *spec,
                     struct params *params)
{
	struct buffer list = { 0 };
	for (size_t i = 0; i < arguments->n_options; i++)
		if (arguments->options[i].spec == spec)
			buffer_printf(&list, "%s%s", list.size ? "," : "",
			              arguments->options[i].value);
	params_add_string(params, spec->param, (const char *)list.data);
	buffer_done(&list);
}

static void add_params(const struct arguments *arguments, const struct option_spec *const *options,
                       struct params *params)
{
	for (; options && *options; options++) {
		const struct option_spec *spec = *options;
		const char *value = option_value(arguments, spec);
		char unix_time[UNIX_TIME_SIZE];
		if (!spec->param || !value)
			continue;
		if (spec->kind == OPTION_MAP)
			add_map(arguments, spec, params);
		else if (spec->kind == OPTION_LIST)
			add_list(arguments, spec, params);
		else if (spec->kind == OPTION_TIME && wall_clock_to_unix(value, unix_time))
			params_add_string(params, spec->param, unix_time);
		else if (!spec->value)
			params_add_flag(params, spec->param);
		else
			params_add_string(params, spec->param, value);
	}
}

void arguments_add_params(const struct arguments *arguments, struct params *params)
{
	add_params(arguments, common_options, params);
	add_params(arguments, arguments->command->options, params);
}
