/* The verdicts of `check` as JUnit XML. */
#pragma once

#include "ctl/gates/rules.h"

enum verdict { VERDICT_PASS, VERDICT_FAIL, VERDICT_INCONCLUSIVE };

struct judgement {
	const struct rule *rule;
	const struct sample *sample; /* NULL if the rule matched nothing */
	enum verdict verdict;
};

int junit_write(const char *path, const struct judgement *judgements, size_t count,
                struct error *error);
