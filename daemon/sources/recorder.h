/* The sink of one source's pipeline: it keeps the source's sessions, and writes to the present one.
 *
 * To resume a file, the pipeline decodes it again from its start, since no parser state is saved,
 * and the recorder drops the output up to the offset that the session had reached. The store drops
 * what it has of the facts after that, by their ordinals. */
#pragma once

#include "daemon/sources/source.h"
#include "sinks/store/arrivals.h"
#include "sinks/store/raw.h"

struct recorder {
	struct sink sink;
	struct sources *sources;
	struct source_entry *entry;
	const struct source_request *request;
	struct source_result *result;
	struct error *error;

	struct channel channel;
	struct raw_writer raw;
	struct arrivals arrivals;
	int64_t fed;         /* bytes that the pipeline has finished with */
	int64_t trace_index; /* in the input */
	int64_t resume_offset, resume_trace_index;
};

/* Set the five pointers after the sink first. */
int recorder_start(struct recorder *recorder);
void recorder_finish(struct recorder *recorder);

static inline bool recorder_is_catching_up(const struct recorder *recorder)
{
	return recorder->fed < recorder->resume_offset ||
	       recorder->trace_index < recorder->resume_trace_index;
}
