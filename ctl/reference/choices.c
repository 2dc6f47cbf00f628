#include "ctl/reference/choices.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/memory.h"

/* The first clause, without its asides in brackets or what leads up to a colon. To free. */
static char *bare_clause(const char *help)
{
	char *clause = xcalloc(strlen(help) + 1, 1);
	size_t size = 0;
	int depth = 0;
	for (const char *at = help; *at && (depth > 0 || *at != ';'); at++) {
		depth += *at == '(';
		if (depth == 0 && *at == ':')
			size = 0;
		else if (depth == 0)
			clause[size++] = *at;
		depth -= *at == ')';
	}
	clause[size] = '\0';
	return clause;
}

static bool is_value(const char *word)
{
	return word[0] >= 'a' && word[0] <= 'z' &&
	       !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_-,")];
}

char **choices_in(const char *help, size_t *ret_count)
{
	char *clause = bare_clause(help);
	char **choices = NULL;
	size_t count = 0;
	bool follows_separator = false;
	bool has_lead_in = false;
	bool is_list = true;
	char *rest;
	for (char *word = strtok_r(clause, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (strcmp(word, ",") == 0 || strcmp(word, "or") == 0) {
			follows_separator = true;
			continue;
		}
		/* Only the first choice may have words before it, as in "At least low, ...". */
		if (count > 0 && !follows_separator) {
			is_list &= count == 1;
			has_lead_in = true;
			free(choices[--count]);
		}
		follows_separator = word[strlen(word) - 1] == ',';
		*ARRAY_PUSH(choices, count) = xstrndup(word, strlen(word) - follows_separator);
	}
	free(clause);
	/* Two at the end of a sentence are more likely prose: "Only this process or thread". */
	is_list &= count >= (has_lead_in ? 3 : 2);
	for (size_t i = 0; i < count; i++)
		is_list &= is_value(choices[i]);
	while (!is_list && count > 0)
		free(choices[--count]);
	*ret_count = count;
	return choices;
}
