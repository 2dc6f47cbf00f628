/* The metrics of a session's runs: of each marked range once it has ended, and when the session
 * ends, of the whole of it and of each range again, since facts may have come late. */
#pragma once

#include "sinks/export/rowbinary.h"
#include "sinks/store/reader.h"

/* Each is a part of the table `metrics`: 0 is the whole session, and the marks follow. */
struct sent_run {
	int64_t part;
	int64_t ended_as; /* the tracker's, when it was sent */
	int64_t n_rows;
};
extern const struct shape sent_run_shape;

struct runs_request {
	struct reader *reader;
	struct error *error; /* the reader's */
	const struct fleet_identity *identity;
	int64_t ended_as;
	struct map *sent;
	bool server_may_have_more; /* than `sent` says */
	struct rowbinary *body;
	size_t limit;
	/* Gains each run that may have left rows beyond its new n_rows. */
	struct map *shrunk;
};

/* Adds the runs that are due, until the body's raw_size has passed the limit. Returns whether none
 * is left. */
bool runs_fill(const struct runs_request *request);
