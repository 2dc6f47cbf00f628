#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "daemon/reports/report.h"
#include "daemon/reports/words.h"
#include "pipeline/base/glob.h"
#include "pipeline/base/quantity.h"

#define COMMON_OPTIONS "session since until last skip mark machine limit trend"

const char *report_option_find(const struct report_option *options, size_t count, const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(options[i].key, key) == 0)
			return options[i].value;
	return NULL;
}

const char *report_option(const struct report *report, const char *key)
{
	return report_option_find(report->request->options, report->request->n_options, key);
}

/* As it is typed on the command line. */
static const char *flag_of(struct report *report, const char *key)
{
	char *flag = (char *)pool_add_terminated(&report->pool, string_bytes(key));
	for (char *underscore; (underscore = strchr(flag, '_'));)
		*underscore = '-';
	return flag;
}

static void reject(struct report *report, const char *key, const char *wanted)
{
	error_set(report->error, -EINVAL, "--%s takes %s, not '%s'", flag_of(report, key), wanted,
	          report_option(report, key));
}

int report_choice(struct report *report, const char *key, const char *choices, int otherwise)
{
	const char *value = report_option(report, key);
	int index = value ? words_find(choices, value) : otherwise;
	if (!value || index >= 0)
		return index;
	struct buffer wanted = { 0 };
	for (struct bytes word; words_take(&choices, &word);)
		buffer_printf(&wanted, "%s%.*s",
		              wanted.size == 0 ? ""
		              : *choices       ? ", "
		                               : " or ",
		              (int)bytes_size(word), word.at);
	reject(report, key, (const char *)wanted.data);
	buffer_done(&wanted);
	return otherwise;
}

static bool take_number(const char **text, int64_t *number)
{
	char *end;
	*text += strspn(*text, " ");
	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*number = strtoll(*text, &end, 10);
	*text = end + strspn(end, " ");
	return errno == 0;
}

static bool parse_count(const char *text, int64_t *number)
{
	return take_number(&text, number) && !*text;
}

static int64_t parsed(struct report *report, const char *key, int64_t otherwise,
                      bool (*parse)(const char *, int64_t *), const char *wanted)
{
	const char *text = report_option(report, key);
	int64_t value = otherwise;
	if (!text || parse(text, &value))
		return value;
	reject(report, key, wanted);
	return otherwise;
}

int64_t report_count(struct report *report, const char *key, int64_t otherwise)
{
	return parsed(report, key, otherwise, parse_count, "a whole number");
}

int64_t report_span(struct report *report, const char *key, int64_t otherwise)
{
	return parsed(report, key, otherwise, parse_span, "a duration such as 50ms");
}

int64_t report_size(struct report *report, const char *key, int64_t otherwise)
{
	return parsed(report, key, otherwise, parse_size, "a size such as 16MiB");
}

int64_t report_time(struct report *report, const char *key, int64_t otherwise)
{
	const char *text = report_option(report, key);
	if (text)
		window_parse_time(report->reader, flag_of(report, key), text, &otherwise,
		                  report->error);
	return otherwise;
}

void report_refuse(struct report *report, const char *keys, const char *when)
{
	for (size_t i = 0; i < report->request->n_options; i++) {
		const char *key = report->request->options[i].key;
		if (words_find(keys, key) >= 0)
			error_set(report->error, -EINVAL, "--%s does not apply %s",
			          flag_of(report, key), when);
	}
}

static bool take_range(const char **text, struct number_range *range)
{
	if (!take_number(text, &range->first))
		return false;
	range->last = range->first;
	if (**text != '-')
		return true;
	++*text;
	return take_number(text, &range->last) && range->last >= range->first;
}

static void read_set(struct report *report, const char *key, struct number_set *set)
{
	for (const char *text = report_option(report, key); text; text = *text ? text + 1 : NULL) {
		if (!take_range(&text, ARRAY_PUSH(set->ranges, set->count)) ||
		    (*text && *text != ',')) {
			reject(report, key, "numbers such as 3 or 0-3,7");
			return;
		}
	}
}

void report_read_options(struct report *report, const struct report_type *type)
{
	for (size_t i = 0; i < report->request->n_options; i++) {
		const char *key = report->request->options[i].key;
		if (words_find(COMMON_OPTIONS, key) < 0 && words_find(type->options, key) < 0)
			error_set(report->error, -EINVAL, "%s takes no '%s'", type->name, key);
	}
	read_set(report, "pid", &report->pids);
	read_set(report, "tid", &report->tids);
	read_set(report, "cpu", &report->cpus);
	read_set(report, "gpu", &report->gpus);
	read_set(report, "machine", &report->machines);
	report->process_glob = report_option(report, "process");
	report->name_glob = report_option(report, "name");
	int64_t limit = report_count(report, "limit", 0);
	report->limit = limit > 0 ? (size_t)limit : SIZE_MAX;
}

bool number_set_has(const struct number_set *set, int64_t number)
{
	for (size_t i = 0; i < set->count; i++)
		if (number >= set->ranges[i].first && number <= set->ranges[i].last)
			return true;
	return set->count == 0;
}

bool glob_matches(const char *glob, const struct text *text)
{
	return !glob || (text && glob_matches_bytes(glob, text_bytes(text)));
}
