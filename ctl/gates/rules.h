/* The rules of `check`: METRIC[SUBJECT] OP LIMIT. */
#pragma once

#include "ctl/gates/samples.h"

struct rule {
	char *text; /* as it was typed */
	char *metric;
	char *subject; /* or NULL */
	bool passes_below, passes_equal;
	double limit;
	const char *unit; /* that of the metric, if its name tells */
};

struct rules {
	struct rule *items;
	size_t count;
};

/* Adds the rules in some lines. `origin` is the file to blame for a bad one, or NULL. */
int rules_parse(struct rules *rules, const char *lines, const char *origin, struct error *error);
void rules_done(struct rules *rules);

bool rule_applies(const struct rule *rule, const struct sample *sample);
bool rule_passes(const struct rule *rule, double value);
