/* What the word before the cursor could become. */
#pragma once

#include "ctl/schema.h"

struct completion {
	const char *line;
	const char *word; /* the end of `line` that is being completed */
	char **matches;
	size_t n_matches;
};

/* `line` ends at the cursor and must outlive the completion. */
void completion_init(struct completion *completion, const char *line);
void completion_done(struct completion *completion);

/* Keeps the candidate if it starts with the word, in any letter case, and is not there yet. */
void completion_offer(struct completion *completion, const char *candidate);
void completion_offer_tables(struct completion *completion, const struct schema *schema);
/* Offers the keywords, tables and columns that suit what comes before the word. */
void completion_offer_sql(struct completion *completion, const struct schema *schema);

/* The length of the start that all matches share. */
size_t completion_common_length(const struct completion *completion);

/* Lists the matches on standard error, below the line being edited. */
void completion_list(struct completion *completion);
