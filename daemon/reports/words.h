/* Lists of words that are written as one string, separated by spaces. */
#pragma once

#include "pipeline/base/bytes.h"

static inline bool words_take(const char **words, struct bytes *word)
{
	*words += strspn(*words, " ");
	*word = bytes_of(*words, strcspn(*words, " "));
	*words += bytes_size(*word);
	return bytes_size(*word) > 0;
}

/* The word's index, or -1. */
static inline int words_find(const char *words, const char *wanted)
{
	struct bytes word;
	for (int index = 0; words_take(&words, &word); index++)
		if (bytes_equal(word, wanted))
			return index;
	return -1;
}
