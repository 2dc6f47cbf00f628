#include "ctl/gates/rules.h"

#include <math.h>
#include <stdlib.h>

#include "ctl/failure.h"
#include "pipeline/base/glob.h"
#include "pipeline/base/quantity.h"

#define BLANKS " \t"
#define NO_BREAK_SPACE "\u00a0"

static char *trimmed(const char *start, const char *end)
{
	start += MIN(strspn(start, BLANKS), (size_t)(end - start));
	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	return xstrndup(start, (size_t)(end - start));
}

/* The first of those characters that is not inside brackets, where a layer's name may have any. */
static const char *find_outside_brackets(const char *text, const char *wanted)
{
	for (int depth = 0; *text && (depth > 0 || !strchr(wanted, *text)); text++)
		depth += *text == '[' ? 1 : *text == ']' && depth > 0 ? -1 : 0;
	return text;
}

/* Returns what is wrong with it, or NULL. */
static const char *parse_limit(struct rule *rule, char *text)
{
	char *suffix;
	rule->limit = strtod(text, &suffix);
	if (suffix == text || !isfinite(rule->limit) || *suffix == ',' || strpbrk(text, "xX"))
		return "the limit must be a number, such as 16.7ms, 512MiB, 5% or 60";
	suffix += strspn(suffix, BLANKS);
	if (!*suffix)
		return NULL;
	if (string_ends_with(rule->metric, "_per_s") && string_ends_with(text, "/s"))
		text[strlen(text) - strlen("/s")] = '\0';

	const char *magnitude = text + (*text == '-');
	bool is_counter =
		strncmp(rule->metric, "counters.", strlen("counters.")) == 0 && !rule->unit;
	const char *unit = rule->unit ? rule->unit : "";
	int64_t exact;
	if ((strcmp(unit, "ns") == 0 && parse_span(magnitude, &exact)) ||
	    (strcmp(unit, "bytes") == 0 && parse_size(magnitude, &exact)))
		rule->limit = copysign((double)exact, rule->limit);
	else if (!(strcmp(suffix, "%") == 0 && (strcmp(unit, "pct") == 0 || is_counter)) &&
	         !(strcasecmp(suffix, "fps") == 0 && string_ends_with(rule->metric, "fps")))
		return "the limit's unit is not one of the metric's";
	return NULL;
}

static const char *parse_rule(struct rule *rule)
{
	const char *text = rule->text;
	const char *sign = find_outside_brackets(text, "<>=");
	const char *subject = memchr(text, '[', (size_t)(sign - text));
	const char *subject_end = memrchr(text, ']', (size_t)(sign - text));
	rule->metric = trimmed(text, subject ? subject : sign);
	if (!*sign || *sign == '=' || !*rule->metric || strpbrk(rule->metric, BLANKS ",") ||
	    (subject && subject_end + 1 + strspn(subject_end + 1, BLANKS) != sign))
		return "a rule is METRIC[SUBJECT] OP LIMIT, where OP is <, <=, > or >=";
	rule->subject = subject ? trimmed(subject + 1, subject_end) : NULL;
	rule->passes_below = *sign == '<';
	rule->passes_equal = sign[1] == '=';
	rule->unit = unit_of_column(rule->metric);
	char *limit = trimmed(sign + 1 + rule->passes_equal, text + strlen(text));
	const char *fault = parse_limit(rule, limit);
	free(limit);
	return fault;
}

/* What a word processor or a web page makes of a rule. */
static void undo_typesetting(char *line)
{
	static const char *const plain[][2] = { { NO_BREAK_SPACE, " " },
		                                { "≤", "<=" },
		                                { "≥", ">=" } };
	for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
		for (char *at; (at = strstr(line, plain[i][0]));) {
			const char *rest = at + strlen(plain[i][0]);
			memmove(mempcpy(at, plain[i][1], strlen(plain[i][1])), rest,
			        strlen(rest) + 1);
		}
	}
}

int rules_parse(struct rules *rules, const char *lines, const char *origin, struct error *error)
{
	for (int number = 1; *lines && error->code == 0; number++) {
		char *line = xstrndup(lines, strcspn(lines, "\r\n"));
		lines += strlen(line);
		lines += strncmp(lines, "\r\n", 2) == 0 ? 2 : *lines != '\0';
		undo_typesetting(line);
		char *text = trimmed(line, find_outside_brackets(line, "#"));
		free(line);
		if (!*text) {
			free(text);
			continue;
		}
		struct rule *rule = ARRAY_PUSH(rules->items, rules->count);
		rule->text = text;
		const char *fault = parse_rule(rule);
		if (fault && origin)
			error_set(error, FAILURE_USAGE, "%s, line %d: '%s': %s", origin, number,
			          text, fault);
		else if (fault)
			error_set(error, FAILURE_USAGE,
			          "'%s': %s. Quote each rule, to keep < and > from the shell", text,
			          fault);
	}
	return error->code;
}

void rules_done(struct rules *rules)
{
	for (size_t i = 0; i < rules->count; i++) {
		free(rules->items[i].text);
		free(rules->items[i].metric);
		free(rules->items[i].subject);
	}
	free(rules->items);
}

bool rule_applies(const struct rule *rule, const struct sample *sample)
{
	return glob_matches_bytes(rule->metric, string_bytes(sample->metric)) &&
	       (!rule->subject ||
	        (sample->subject &&
	         glob_matches_bytes(rule->subject, string_bytes(sample->subject))));
}

bool rule_passes(const struct rule *rule, double value)
{
	return value == rule->limit ? rule->passes_equal
	                            : (value < rule->limit) == rule->passes_below;
}
