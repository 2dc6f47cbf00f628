#include "daemon/reports/marks.h"

#include <errno.h>

bool marks_find_range(struct reader *reader, const char *name, int64_t *since, int64_t *until,
                      struct error *error)
{
	(void)reader;
	(void)since;
	(void)until;
	error_set(error, -ENOENT, "there is no mark '%s'", name);
	return false; /* TODO */
}
