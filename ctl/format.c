#include "ctl/format.h"

#include <string.h>

#include "ctl/failure.h"

int format_find(const char *name, const struct format **ret_format, struct error *error)
{
	static const struct format *const formats[] = { &format_table, &format_csv, &format_json,
		                                        &format_jsonl };
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcmp(formats[i]->name, name) == 0) {
			*ret_format = formats[i];
			return 0;
		}
	}
	return error_set(error, FAILURE_USAGE, "Unknown format '%s'. Use " FORMAT_NAMES, name);
}
