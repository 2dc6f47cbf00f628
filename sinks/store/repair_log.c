/* Tells the operator what a repair did. */
#include <inttypes.h>
#include <stdlib.h>

#include "sinks/store/verify.h"

#define MAX_LINES 20

const char *remedy_outcome(enum remedy remedy)
{
	static const char *const words[] = { [REMEDY_REBUILD] = "rebuilt",
		                             [REMEDY_LOSS] = "lost",
		                             [REMEDY_DELETE] = "deleted",
		                             [REMEDY_NONE] = "unrepaired" };
	return words[remedy];
}

void log_damage(struct session *session, const struct damage *damages, size_t count)
{
	const struct text *name = session_describe(session).name;
	for (size_t i = 0; i < MIN(count, MAX_LINES); i++)
		store_tell(session->store, true,
		           "The store was damaged: session=%.*s record=%s bytes=%" PRId64
		           " outcome=%s (%zu of %zu)",
		           TEXT_PRINTF(name), damages[i].what, damages[i].size,
		           remedy_outcome(damages[i].remedy), i + 1, count);
}

int repair_and_log(struct session *session, const atomic_bool *cancelled, struct error *error)
{
	struct verification verification = { .cancelled = cancelled };
	if (session_repair(session, &verification, error) == 0)
		log_damage(session, verification.damages, verification.n_damages);
	free(verification.damages);
	return error->code;
}
