/* Finds what an earlier run of the same `ingest` stored, so that this one carries on from there. */
#pragma once

#include "daemon/sources/source.h"

/* One `ingest`, for as long as it runs. Zero it first. */
struct resumption {
	/* A session for each trace of the input so far, in order. */
	struct session **sessions;
	size_t n_sessions;

	/* No other `ingest` takes up the input whose first session this is. */
	LIST_ENTRY(resumption) link;
	struct session *claimed;
	const atomic_bool *cancelled;
};

/* Sets the request's `resumed`, if there is something to resume. Fails if the request insists on a
 * name that belongs to another input, or if the input is being ingested already. */
int resumption_find(struct resumption *resumption, struct store *store,
                    struct source_request *request, struct error *error);
/* For an input that resumes nothing, as its sessions begin. */
void resumption_claim(struct resumption *resumption, struct session *session);
void resumption_done(struct resumption *resumption);

int fail_name_is_taken(const struct text *name, struct error *error);
