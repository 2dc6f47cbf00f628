#include "ctl/gates/text_file.h"

#include <stdio.h>

#include "ctl/failure.h"
#include "pipeline/base/bytes.h"

#define READ_SIZE (64 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

char *text_file_read(const char *path, size_t max_size, struct error *error)
{
	FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	struct buffer text = { 0 };
	for (size_t size; file && error->code == 0 &&
	                  (size = fread(buffer_reserve(&text, READ_SIZE), 1, READ_SIZE, file)) > 0;
	     text.size += size) {
		if (memchr(text.data + text.size, '\0', size))
			error_set(error, FAILURE_OTHER,
			          "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", path);
		if (text.size + size > max_size)
			error_set(error, FAILURE_OTHER, "%s is larger than %zu MiB", path,
			          max_size / MIB);
	}
	if (!file || ferror(file))
		error_set(error, FAILURE_OTHER, "Cannot read %s: %s", path, strerror(errno));
	if (file && file != stdin)
		fclose(file);
	if (bytes_start_with(buffer_bytes(&text), BYTE_ORDER_MARK))
		buffer_drop_front(&text, strlen(BYTE_ORDER_MARK));
	buffer_append(&text, "", 1);
	if (error->code < 0)
		buffer_done(&text);
	return (char *)text.data;
}
