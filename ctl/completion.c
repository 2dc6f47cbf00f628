#include "ctl/completion.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "ctl/terminal.h"
#include "pipeline/base/memory.h"

static const char *const keywords[] = {
	"all",     "and",          "as",         "asc",         "avg",      "between",
	"by",      "case",         "cast",       "coalesce",    "count",    "create",
	"cross",   "desc",         "distinct",   "drop",        "else",     "end",
	"except",  "exists",       "explain",    "extract_arg", "from",     "glob",
	"group",   "group_concat", "having",     "ifnull",      "iif",      "in",
	"include", "inner",        "intersect",  "is",          "join",     "lag",
	"lead",    "left",         "like",       "limit",       "max",      "min",
	"module",  "not",          "null",       "offset",      "on",       "or",
	"order",   "over",         "partition",  "percentile",  "perfetto", "recursive",
	"replace", "round",        "row_number", "select",      "sum",      "table",
	"then",    "trace_dur",    "trace_end",  "trace_start", "union",    "using",
	"values",  "view",         "when",       "where",       "window",   "with",
};

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static const char *start_of_word(const char *line, const char *end)
{
	while (end > line && is_word_character(end[-1]))
		end--;
	return end;
}

static bool word_is(const char *start, const char *end, const char *word)
{
	return strlen(word) == (size_t)(end - start) && strncasecmp(start, word, strlen(word)) == 0;
}

void completion_init(struct completion *completion, const char *line)
{
	const char *word = start_of_word(line, line + strlen(line));
	bool is_dot_command = line[0] == '.' && word == line + 1;
	*completion = (struct completion){ .line = line, .word = is_dot_command ? line : word };
}

void completion_done(struct completion *completion)
{
	for (size_t i = 0; i < completion->n_matches; i++)
		free(completion->matches[i]);
	free(completion->matches);
}

void completion_offer(struct completion *completion, const char *candidate)
{
	if (strncasecmp(candidate, completion->word, strlen(completion->word)) != 0)
		return;
	/* A name that would need quotes is not offered, which also keeps controls off the screen.
	 */
	for (const char *at = candidate; *at; at++)
		if (!is_word_character(*at) && *at != '.')
			return;
	for (size_t i = 0; i < completion->n_matches; i++)
		if (strcasecmp(completion->matches[i], candidate) == 0)
			return;
	*ARRAY_PUSH(completion->matches, completion->n_matches) = xasprintf("%s", candidate);
}

void completion_offer_tables(struct completion *completion, const struct schema *schema)
{
	for (size_t i = 0; i < schema->n_entries; i++)
		completion_offer(completion, schema->entries[i].table);
}

static void offer_all_columns(struct completion *completion, const struct schema *schema)
{
	for (size_t i = 0; i < schema->n_entries; i++)
		completion_offer(completion, schema->entries[i].column);
}

/* After "name.": that table's columns, or all of them if the name is an alias. */
static void offer_qualified_columns(struct completion *completion, const struct schema *schema)
{
	const char *dot = completion->word - 1;
	const char *qualifier = start_of_word(completion->line, dot);
	bool is_table = false;
	for (size_t i = 0; i < schema->n_entries; i++) {
		if (word_is(qualifier, dot, schema->entries[i].table)) {
			completion_offer(completion, schema->entries[i].column);
			is_table = true;
		}
	}
	if (!is_table)
		offer_all_columns(completion, schema);
}

/* A keyword continues in the letter case that the user began it in. */
static void offer_keywords(struct completion *completion)
{
	bool capitals = isupper((unsigned char)completion->word[0]);
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
		char *keyword = xasprintf("%s", keywords[i]);
		for (char *at = keyword; capitals && *at; at++)
			*at = (char)toupper((unsigned char)*at);
		completion_offer(completion, keyword);
		free(keyword);
	}
}

static bool follows_from_or_join(const struct completion *completion)
{
	const char *end = completion->word;
	while (end > completion->line && isspace((unsigned char)end[-1]))
		end--;
	const char *start = start_of_word(completion->line, end);
	return word_is(start, end, "from") || word_is(start, end, "join");
}

void completion_offer_sql(struct completion *completion, const struct schema *schema)
{
	if (completion->word > completion->line && completion->word[-1] == '.') {
		offer_qualified_columns(completion, schema);
	} else if (follows_from_or_join(completion)) {
		completion_offer_tables(completion, schema);
	} else if (*completion->word) {
		completion_offer_tables(completion, schema);
		offer_all_columns(completion, schema);
		offer_keywords(completion);
	}
}

size_t completion_common_length(const struct completion *completion)
{
	if (completion->n_matches == 0)
		return 0;
	size_t length = strlen(completion->matches[0]);
	for (size_t i = 1; i < completion->n_matches; i++)
		while (strncasecmp(completion->matches[0], completion->matches[i], length) != 0)
			length--;
	return length;
}

static int compare_matches(const void *left, const void *right)
{
	return strcasecmp(*(char *const *)left, *(char *const *)right);
}

void completion_list(struct completion *completion)
{
	qsort(completion->matches, completion->n_matches, sizeof(*completion->matches),
	      compare_matches);
	size_t width = 2;
	for (size_t i = 0; i < completion->n_matches; i++)
		width = MAX(width, strlen(completion->matches[i]) + 2);
	size_t per_line = MAX(terminal_width(STDERR_FILENO), width) / width;
	for (size_t i = 0; i < completion->n_matches; i++)
		fprintf(stderr, "%s%-*s", i % per_line ? "" : "\n", (int)width,
		        completion->matches[i]);
	fputc('\n', stderr);
}
