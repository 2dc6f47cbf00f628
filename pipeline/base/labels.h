/* The labels of a session or a mark, which are args of strings. */
#pragma once

#include "pipeline/base/args.h"

/* As KEY=VALUE,KEY=VALUE. */
static inline void labels_append(struct buffer *list, const struct text *labels)
{
	struct bytes args = text_bytes(labels);
	for (struct arg label; args_take(&args, &label, NULL, NULL);)
		buffer_printf(list, "%s%.*s=%.*s", list->size ? "," : "",
		              (int)bytes_size(label.key), label.key.at,
		              (int)bytes_size(label.string), label.string.at);
}

/* Compares with KEY=VALUE. Leaves `matches` alone if there is no label with that key. */
static inline void labels_compare(const struct text *labels, const char *pair, bool *matches)
{
	size_t key_size = strcspn(pair, "=");
	struct bytes args = text_bytes(labels);
	for (struct arg label; pair[key_size] && args_take(&args, &label, NULL, NULL);)
		if (bytes_size(label.key) == key_size && memcmp(label.key.at, pair, key_size) == 0)
			*matches = bytes_equal(label.string, pair + key_size + 1);
}
